package message

import (
	"bytes"
	"cmp"
	"io"
	"sync"
)

// eagerWrites is how many writes an eagerStream holds, of any size. fasthttp holds as many,
// and handlers that feed their stream writer count on that.
const eagerWrites = 4

// An eagerStream is the body of a StreamWriter that starts at once, as fasthttp's does. The
// function writes to memory until the body is sent, and then straight to the client.
type eagerStream struct {
	mu      sync.Mutex
	changed sync.Cond
	held    bytes.Buffer
	writes  int       // since held was last empty
	sink    io.Writer // set by RunStreamWriter once held is empty
	sinking bool      // a write to sink is in progress
	err     error     // what ended the stream: io.EOF if the function has returned
}

func startEagerStream(write StreamWriter) *eagerStream {
	s := new(eagerStream)
	s.changed.L = &s.mu
	go write.runGuarded((*eagerWriter)(s), func(err error) { s.end(cmp.Or(err, io.EOF)) })
	return s
}

func (s *eagerStream) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	s.changed.Broadcast()
}

// An eagerWriter is the function's side of the stream.
type eagerWriter eagerStream

func (w *eagerWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.err == nil && w.writes >= eagerWrites {
		w.changed.Wait()
	}
	switch {
	case w.err != nil:
		return 0, w.err
	case w.sink != nil:
		return (*eagerStream)(w).send(w.sink, p)
	case len(p) == 0:
		return 0, nil
	}
	w.writes++
	w.changed.Broadcast()
	return w.held.Write(p)
}

// send lets go of the lock while it writes, so that Close does not wait for a client.
func (s *eagerStream) send(sink io.Writer, p []byte) (n int, err error) {
	s.sinking = true
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.sinking = false
		s.err = cmp.Or(err, s.err)
		if s.err != nil {
			s.changed.Broadcast()
		}
	}()
	return sink.Write(p)
}

// RunStreamWriter sends the rest of the body to w. After an error it does not wait for the function.
func (s *eagerStream) RunStreamWriter(w io.Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.held.Len() > 0 {
		early := s.held.Bytes()
		s.held = bytes.Buffer{}
		s.writes = 0
		s.changed.Broadcast()
		if _, err := s.send(w, early); err != nil {
			return err
		}
	}
	s.sink = w
	for s.err == nil || s.sinking {
		s.changed.Wait()
	}
	s.sink = nil
	if s.err == io.EOF { //nolint:errorlint // it is bare
		return nil
	}
	return s.err
}

// Read returns what the function writes. Its panic becomes the error.
func (s *eagerStream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.held.Len() == 0 && s.err == nil {
		s.changed.Wait()
	}
	if s.held.Len() == 0 {
		return 0, s.err
	}
	n, _ := s.held.Read(p) // it is not empty
	if s.held.Len() == 0 {
		s.writes = 0
	}
	s.changed.Broadcast()
	return n, nil
}

// Close makes the function's writes fail, and does not wait for it.
func (s *eagerStream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = bytes.Buffer{}
	s.err = errStreamClosed
	s.changed.Broadcast()
	return nil
}
