package tine

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tinehttp/tine/internal/files"
)

// fileWindow is how much of a file is fetched from the disk at a time.
const fileWindow = 2 << 20

// sendFile sends the next size bytes of file, and waits for a disk off the loop. It
// leaves it to finishReply to notice that there were fewer. It locks.
func (s *session) sendFile(file *os.File, size int64) error {
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil || size < 0 { // a pipe, or its like
		return s.copyStream(file, size)
	}
	for ; size > 0; offset, size = offset+fileWindow, size-fileWindow {
		window := min(size, fileWindow)
		files.Warm(file, offset, window)
		sent, err := s.sendByKernel(file, window)
		if err == nil && sent < window {
			rest := &io.LimitedReader{R: file, N: window - sent}
			if err = s.copyStream(rest, rest.N); rest.N > 0 {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendByKernel returns how many of size bytes it has sent. The rest, which is all where
// there is no sendfile, is left to be copied. It locks.
func (s *session) sendByKernel(file *os.File, size int64) (sent int64, _ error) {
	r, o := &s.reply, &s.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if !s.isBareOnLoop() || size <= outputSize || r.length < size {
		return 0, nil
	}
	for o.flush() == nil && sent < size {
		start := s.service.clock.coarse()
		o.armWrite(start+o.writeTime(true, o.awaitClient()), 0)
		n, err := s.loop.SendFile(file, size-sent)
		o.heardClient(n)
		if o.err != nil {
			break
		}
		sent, r.length, r.sent, s.sent = sent+n, r.length-n, r.sent+n, s.sent+n
		if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, io.EOF) {
			break
		}
		if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
			return sent, fmt.Errorf("read the response body: %w", err)
		}
		o.settleWrite(start, n, err)
	}
	return sent, o.err
}
