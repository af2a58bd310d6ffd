package websocket

import (
	"context"
	"sync"
)

// maxHeldPongs is in bytes. Further pings wait for the library to answer them.
const maxHeldPongs = 4 << 10

// heldPongs queues the answers to pings that arrive while a long frame is being written.
// The library would stop reading until the write ends, and fail the connection after 5 s.
type heldPongs struct {
	mu      sync.Mutex
	holding bool // only the writer changes it
	frames  []byte
}

func (h *heldPongs) hold() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holding = true
}

// onPing reports whether the answer is left to the library.
func (h *heldPongs) onPing(_ context.Context, payload []byte) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.holding || len(h.frames) >= maxHeldPongs {
		return true
	}
	h.frames = append(append(h.frames, finalBit|opPong, byte(len(payload))), payload...)
	return false
}

// release returns the frames that are due.
func (h *heldPongs) release() (frames []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	frames = h.frames
	h.frames = nil
	h.holding = false
	return frames
}
