//go:build !unix

package client

// No socket can be looked into here, so every idle connection has a lookout.
type socket struct{}

func newSocket(*conn) *socket { return nil }

func (*socket) isQuiet() bool { panic("tine: no socket") }

func (*socket) volley(bool) ([]byte, error) { panic("tine: no socket") }
