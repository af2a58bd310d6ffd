// Package uring reads or writes several sockets in one system call, through io_uring. It
// exists on Linux only.
//
// Nothing here is asynchronous: no operation waits for its socket, and each has ended when
// the call returns. So the kernel keeps no buffer and no descriptor, and starts no thread.
package uring
