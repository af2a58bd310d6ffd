// Package dropin tests the set-up of compat as its users do it: in modules outside the
// checkout, with the go command and a git repository that has no tag.
package dropin
