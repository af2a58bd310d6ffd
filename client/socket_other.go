//go:build !unix

package client

// These systems give no access to the descriptor, so every idle connection has an
// idleReader.
type socket struct{}

func newSocket(*conn) *socket { return nil }

func (*socket) isQuiet() bool { panic("tine: no socket") }

func (*socket) writeThenRead(bool) ([]byte, error) { panic("tine: no socket") }
