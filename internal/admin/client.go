package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Master is the socket of a master that was running when it was found.
type Master struct {
	PID   int // as the master knows it
	Owner int // the user that it runs as
	path  string
}

// Find returns the masters that this user may command, by pid. It removes the
// sockets of the user's killed masters.
func (p Places) Find() []Master {
	var paths []string
	for _, parent := range p.parents {
		for _, dir := range p.directories(parent) {
			if isOwn(dir) {
				removeStale(dir)
			}
			paths = append(paths, socketsIn(dir)...)
		}
	}
	var masters []Master
	found := map[string]bool{} // by name: several paths may lead to one socket
	for _, path := range append(paths, p.listedByKernel()...) {
		if name := filepath.Base(path); !found[name] {
			if m, ok := masterAt(path); ok {
				masters = append(masters, m)
				found[name] = true
			}
		}
	}
	slices.SortFunc(masters, func(a, b Master) int { return cmp.Compare(a.PID, b.PID) })
	return masters
}

// listedByKernel returns paths to the sockets in /proc/net/unix that are named like a
// master's. This finds a master with another environment, or with a private /tmp, as
// systemd gives a service.
func (p Places) listedByKernel() (paths []string) {
	if p.proc == "" {
		return nil
	}
	list, _ := os.ReadFile(filepath.Join(p.proc, "net/unix")) // other systems have none
	for line := range strings.Lines(string(list)) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		path := filepath.Clean("/" + rest)
		if pid, ok := pidIn(path); ok && p.isDirectoryName(filepath.Base(filepath.Dir(path))) {
			paths = append(paths, path, filepath.Join(p.proc, strconv.Itoa(pid), "root", path))
		}
	}
	return paths
}

func masterAt(path string) (Master, bool) {
	owner, private := privateTo(filepath.Dir(path))
	info, err := os.Lstat(path)
	if !private || !mayCommand(os.Geteuid(), owner) || err != nil || info.Mode().Type() != fs.ModeSocket {
		return Master{}, false
	}
	pid, _ := pidIn(path)
	m := Master{PID: pid, Owner: owner, path: path}
	conn, err := m.dial()
	if err == nil {
		conn.Close()
	}
	// A master whose accept queue is full is still running. Leaving it out could send a
	// command to another master, when the user should have been asked to choose.
	return m, err == nil || errors.Is(err, syscall.EAGAIN)
}

func (m Master) dial() (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: m.path})
	if err != nil {
		return nil, err
	}
	uid, err := peerOf(conn)
	if err == nil && uid != m.Owner {
		err = fmt.Errorf("%s is served by user %d, but is in a directory of user %d", m.path, uid, m.Owner)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Call sends a request and waits for its response, whose Error becomes the error.
// If ctx ends first it returns the cause of that.
func (m Master) Call(ctx context.Context, request Request) (Response, error) {
	conn, err := m.dial()
	if err != nil {
		return Response{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	request.Version = Version
	_ = json.NewEncoder(conn).Encode(request) // a master that refused to read has said why
	var r Response
	switch err := json.NewDecoder(io.LimitReader(conn, maxResponseBytes)).Decode(&r); {
	case err != nil && ctx.Err() != nil:
		return r, context.Cause(ctx)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return r, errors.New("the master ended before it answered")
	case err != nil:
		return r, fmt.Errorf("read the master's answer: %w", err)
	case r.Version != Version:
		return r, errVersions(r.Version, Version)
	case r.Error != "":
		return r, errors.New(r.Error)
	case request.Command == Describe && r.Status == nil:
		return r, errors.New("the master's answer has no status")
	}
	return r, nil
}
