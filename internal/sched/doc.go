// Package sched holds what tine assumes about the Go scheduler. It knows no socket.
package sched
