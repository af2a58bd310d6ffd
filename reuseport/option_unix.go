//go:build unix && !solaris && !freebsd

package reuseport

import "golang.org/x/sys/unix"

const option = unix.SO_REUSEPORT
