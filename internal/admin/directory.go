package admin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// DirVariable names the environment variable that sets masters apart. Those that
// have it keep their sockets under that directory, and a command that has it looks
// nowhere else. With the value "off" a master opens no socket.
const DirVariable = "TINE_RUN_DIR"

const (
	// touchInterval is how often a master shows that its socket is in use.
	touchInterval = time.Minute
	staleAge      = 5 * touchInterval
)

// ErrOff says that [DirVariable] turns the socket off.
var ErrOff = errors.New(DirVariable + " is off")

// Places are where sockets may be: PARENT/PREFIXUID[-RANDOM]/PID-RANDOM.sock.
type Places struct {
	parents []string // in a master's order of preference
	prefix  string
	proc    string // if not empty, where the kernel lists sockets that are elsewhere
}

// Environment returns the places that this process's environment gives.
func Environment() (Places, error) {
	switch dir := os.Getenv(DirVariable); {
	case errUnsupported != nil:
		return Places{}, errUnsupported
	case dir == "off":
		return Places{}, ErrOff
	case dir != "":
		return Under(dir)
	}
	// /tmp precedes TMPDIR because a service and a shell agree on it. /dev/shm stays
	// writable in a read-only container. XDG_RUNTIME_DIR would vanish at logout.
	unit, _, _ := strings.Cut(os.Getenv("RUNTIME_DIRECTORY"), ":")
	p := Places{prefix: "tine-", proc: "/proc"}
	for _, dir := range []string{unit, "/tmp", os.TempDir(), "/dev/shm"} {
		if filepath.IsAbs(dir) && !slices.Contains(p.parents, filepath.Clean(dir)) {
			p.parents = append(p.parents, filepath.Clean(dir))
		}
	}
	return p, nil
}

// Under returns the places of a [DirVariable] that is dir. Their prefix hides them
// from commands that lack the variable.
func Under(dir string) (Places, error) {
	dir, err := filepath.Abs(dir)
	return Places{parents: []string{dir}, prefix: "user-"}, err
}

// String lists the directories, for a message.
func (p Places) String() string { return strings.Join(p.parents, ", ") }

// directories returns what in parent is named like a directory of sockets.
func (p Places) directories(parent string) (dirs []string) {
	entries, _ := os.ReadDir(parent) // one that cannot be read has none for us
	for _, entry := range entries {
		if entry.IsDir() && p.isDirectoryName(entry.Name()) {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	return dirs
}

func (p Places) isDirectoryName(name string) bool {
	rest, ok := strings.CutPrefix(name, p.prefix)
	_, isNumber := leadingNumber(rest)
	return ok && isNumber
}

func leadingNumber(name string) (int, bool) {
	digits, _, _ := strings.Cut(name, "-")
	n, err := strconv.ParseUint(digits, 10, 32)
	return int(n), err == nil
}

// ownDirectory returns a directory in parent that only this user can enter. In a shared
// parent another user may have taken the usual name, so it falls back to a random one.
func (p Places) ownDirectory(parent string) (string, error) {
	name := p.prefix + strconv.Itoa(os.Geteuid())
	usual := filepath.Join(parent, name)
	if p.proc == "" { // the parent was asked for by name
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return "", err
		}
	}
	if err := os.Mkdir(usual, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if isOwn(usual) {
		return usual, nil
	}
	for _, dir := range p.directories(parent) {
		if strings.HasPrefix(dir, usual+"-") && isOwn(dir) {
			return dir, nil
		}
	}
	return os.MkdirTemp(parent, name+"-")
}

// privateTo returns the one user who can enter dir, which may not be a symbolic link.
func privateTo(dir string) (uid int, private bool) {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || info.Mode().Perm()&0o077 != 0 {
		return 0, false
	}
	return ownerOf(info), true
}

func isOwn(dir string) bool {
	uid, private := privateTo(dir)
	return private && uid == os.Geteuid()
}

// socketName is new each time, because containers that share a directory may share pids.
func socketName() string { return fmt.Sprintf("%d-%s.sock", os.Getpid(), rand.Text()[:6]) }

func pidIn(path string) (int, bool) {
	pid, ok := leadingNumber(filepath.Base(path))
	return pid, ok && pid > 0 && strings.HasSuffix(path, ".sock")
}

func socketsIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // one that has gone has none
	for _, entry := range entries {
		if _, ok := pidIn(entry.Name()); ok && entry.Type() == fs.ModeSocket {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// removeStale removes the sockets of killed masters from one of this user's directories. A
// refused connection alone is not enough: the master may be between bind and listen.
func removeStale(dir string) {
	for _, path := range socketsIn(dir) {
		pid, _ := pidIn(path)
		if info, err := os.Lstat(path); err != nil || isAlive(pid) && time.Since(info.ModTime()) < staleAge {
			continue
		}
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			os.Remove(path)
		}
	}
}
