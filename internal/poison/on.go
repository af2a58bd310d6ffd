//go:build tinecheck

package poison

// Enabled reports whether the check mode is compiled in. Requests allocate in it.
const Enabled = true
