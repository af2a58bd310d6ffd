package prefork

import "golang.org/x/sys/unix"

// isTraced reports whether a debugger is attached to a process.
func isTraced(pid int) bool {
	const traced = 0x800 // P_TRACED of sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_flag&traced != 0
}
