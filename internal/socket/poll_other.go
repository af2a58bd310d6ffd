//go:build unix && !linux

package socket

import "golang.org/x/sys/unix"

func pollNow(poll *unix.PollFd) error {
	polls := []unix.PollFd{*poll}
	_, err := unix.Poll(polls, 0)
	*poll = polls[0]
	return err
}
