// Package upgrade tests live upgrades between the last release and this tree. It
// builds the release from the repository's history.
package upgrade
