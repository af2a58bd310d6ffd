package tine

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// sendFile has the kernel send what it can of a body that is a file, and returns how much
// that was. The rest, which is all where that is not possible, is left to be copied. It locks.
func (s *session) sendFile(file *os.File) (sent int64, _ error) {
	r, o := &s.reply, &s.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if !s.isBareOnLoop() || r.length <= outputSize {
		return 0, nil
	}
	for o.flush() == nil && r.length > 0 {
		start := o.armWrite(0)
		n, err := s.loop.SendFile(file, r.length)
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
