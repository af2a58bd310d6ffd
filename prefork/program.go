package prefork

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// programPath is found before main runs, and so before a deployment can move it.
var programPath, errProgramPath = findProgram()

// findProgram returns the path that this program was started by: absolute, but
// with its symbolic links left in, so that a reload follows one that has moved.
func findProgram() (string, error) {
	resolved, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the executable: %w", err)
	}
	if len(os.Args) == 0 {
		return resolved, nil
	}
	given, err := exec.LookPath(os.Args[0])
	if err == nil {
		given, err = filepath.Abs(given)
	}
	// A launcher may put anything in the first argument.
	if running, statErr := os.Stat(resolved); err == nil && statErr == nil && isFile(given, running) {
		return given, nil
	}
	return resolved, nil
}

func isFile(path string, file os.FileInfo) bool {
	found, err := os.Stat(path)
	return err == nil && os.SameFile(found, file)
}
