//go:build !linux

package worker

func pin(_, _ int) error { return nil }
