//go:build !unix

package prefork

import "net"

// Without reloads no worker has to stay for its hijacked connections.
const canFindAccepted = false

func findAccepted([]net.Addr) (fd int, found bool) { return 0, false }

func isAccepted(int, []net.Addr) bool { return false }
