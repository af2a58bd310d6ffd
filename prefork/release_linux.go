package prefork

import (
	"cmp"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/worker"
)

// runningImage names this process's executable, even once it is deleted.
const runningImage = "/proc/self/exe"

// holdRelease holds an executable open, if there is one to run, and its directory.
// It copies the certificates, whose relative paths start at mainDir.
func holdRelease(executable string, routes []route, dir, mainDir directory) (*heldRelease, error) {
	r := &heldRelease{dir: dir, certificates: make([]*os.File, len(routes))}
	if _, noProc := os.Stat(runningImage); noProc != nil {
		return r, nil
	}
	var err error
	if executable != "" {
		r.image, err = os.OpenFile(executable, unix.O_PATH, 0)
		if err != nil {
			return nil, err
		}
	}
	r.dirFile, _ = os.OpenFile(cmp.Or(dir.forWorker(), "."), unix.O_PATH, 0) // on failure the path is used
	for i, route := range routes {
		if !route.hasFiles() {
			continue
		}
		route.CertFile = mainDir.locate(route.CertFile)
		route.KeyFile = mainDir.locate(route.KeyFile)
		// A bad file is for the workers to refuse: a new release may name another.
		if _, text, bad := route.loadCertificate(); bad == nil {
			r.certificates[i], err = worker.MemoryFile(text)
			if err != nil {
				r.close()
				return nil, err
			}
		}
	}
	return r, nil
}

// workerDir is [directory.forWorker], also once the directory is renamed or deleted.
func (r *heldRelease) workerDir() string {
	held, err := r.dirFile.Stat()
	switch {
	case err != nil:
		return r.dir.forWorker()
	case isFile(".", held):
		return ""
	}
	return descriptorPath(int(r.dirFile.Fd()))
}

// exec starts the release. It prefers the path, which gives a worker its name in ps.
func (r *heldRelease) exec(args []string, attr *syscall.ProcAttr) (int, error) {
	if r.image == nil {
		return syscall.ForkExec(programPath, args, attr)
	}
	image, err := r.image.Stat()
	if err != nil {
		return 0, err
	}
	if isFile(programPath, image) {
		pid, err := syscall.ForkExec(programPath, args, attr)
		if isFile(programPath, image) {
			return pid, err
		}
		if err == nil { // a deployment came in between
			_ = unix.Kill(pid, unix.SIGKILL)
			_, _ = unix.Wait4(pid, nil, 0, nil)
		}
	}
	// ForkExec uses the descriptors just above attr.Files as temporaries, so stay above
	// those.
	fd, err := unix.FcntlInt(r.image.Fd(), unix.F_DUPFD_CLOEXEC, int(slices.Max(attr.Files))+4*len(attr.Files))
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	return syscall.ForkExec(descriptorPath(fd), args, attr)
}
