package prefork

import (
	"os"
	"path/filepath"
)

// maxLinks bounds the symbolic links that are followed from the program's path.
const maxLinks = 8

// startDir is where main began. A worker runs main again, os.Chdir included.
var startDir = currentDirectory()

// directory is a working directory, as it was at one time.
type directory struct {
	// path keeps the symbolic links by which it was reached, so it names the next
	// release's directory once a deployment has moved one.
	path     string
	resolved string
}

// currentDirectory returns empty paths for a directory that has been deleted.
func currentDirectory() directory {
	path, _ := os.Getwd() // has the links if a shell has set $PWD
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || path == "" {
		return directory{path, path}
	}
	if path == resolved {
		path = throughLinksOf(programPath, resolved)
	}
	return directory{path, resolved}
}

// throughLinksOf returns a path to dir that goes through a symbolic link in program's
// path, or dir if there is none. A service manager resolves the link when it changes
// directory, so only the program's path still has it.
func throughLinksOf(program, dir string) string {
	for range maxLinks {
		for link := filepath.Dir(program); link != filepath.Dir(link); link = filepath.Dir(link) {
			target, err := filepath.EvalSymlinks(link)
			if err != nil || target == link {
				break
			}
			if rest, err := filepath.Rel(target, dir); err == nil && filepath.IsLocal(rest) {
				return filepath.Join(link, rest)
			}
		}
		next, err := os.Readlink(program)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			parent, _ := filepath.EvalSymlinks(filepath.Dir(program))
			next = filepath.Join(parent, next)
		}
		program = next
	}
	return dir
}

// now resolves the directory's path again. A path without links is not checked: the
// directory may have been deleted, which need not matter to the program.
func (d directory) now() (directory, error) {
	if d.path == d.resolved {
		return d, nil
	}
	resolved, err := filepath.EvalSymlinks(d.path)
	return directory{d.path, resolved}, err
}

// forWorker returns where a worker starts, or nothing for the master's own
// directory. That one works also if it is deleted, or closed to the master's user.
func (d directory) forWorker() string {
	info, err := os.Stat(d.resolved)
	if err != nil || isFile(".", info) {
		return ""
	}
	return d.resolved
}

// locate returns a path to name that does not depend on the working directory.
func (d directory) locate(name string) string {
	dir := d.forWorker()
	if dir == "" || filepath.IsAbs(name) {
		return name
	}
	return dir + string(filepath.Separator) + name // Join would drop "link/.." unresolved
}
