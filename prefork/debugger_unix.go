//go:build unix && !linux && !darwin

package prefork

// isTraced cannot tell on these systems.
func isTraced(int) bool { return false }
