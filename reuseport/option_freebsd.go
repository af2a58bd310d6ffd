package reuseport

import "golang.org/x/sys/unix"

// FreeBSD's plain SO_REUSEPORT gives every connection to one listener.
const option = unix.SO_REUSEPORT_LB
