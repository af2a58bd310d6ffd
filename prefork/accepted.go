package prefork

import (
	"context"
	"net"
	"time"
)

// acceptedPoll is the longest wait between two looks at a socket that is still open.
const acceptedPoll = 250 * time.Millisecond

// awaitNoAccepted returns when this process holds no connection that was accepted on
// one of addrs, or when ctx ends. It watches one at a time, so that a wait for many
// costs no more than a wait for one.
func awaitNoAccepted(ctx context.Context, addrs []net.Addr) {
	pause := 5 * time.Millisecond
	for fd, found := findAccepted(addrs); found; fd, found = findAccepted(addrs) {
		for isAccepted(fd, addrs) {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
			pause = min(2*pause, acceptedPoll)
		}
	}
}
