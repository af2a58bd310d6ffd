// Package race tells whether the race detector is on. Under it, sync.Pool drops
// items at random, so allocation counts mean nothing.
package race
