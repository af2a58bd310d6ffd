package prefork

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// usableCPUs cannot ask runtime.GOMAXPROCS, which is 2 under a quota of 1.
func usableCPUs() int {
	cpus := runtime.NumCPU() // follows the affinity mask
	if limit, err := strconv.Atoi(os.Getenv("GOMAXPROCS")); err == nil && limit > 0 {
		cpus = min(cpus, limit)
	}
	return withinQuota(os.DirFS("/"), cpus)
}

// withinQuota lowers cpus to the tightest CPU quota of this process's cgroup and
// those above it, rounded up. Where there are no cgroups it returns cpus.
func withinQuota(root fs.FS, cpus int) int {
	for line := range strings.Lines(readFile(root, "proc/self/mountinfo")) {
		// ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS... - TYPE SOURCE OPTIONS
		before, after, _ := strings.Cut(line, " - ")
		mount, filesystem := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(filesystem) < 3 {
			continue
		}
		var controller string // version 2 has one hierarchy, without a name
		var files []string
		switch {
		case filesystem[0] == "cgroup2":
			files = []string{"cpu.max"}
		case filesystem[0] == "cgroup" && listed(filesystem[2], "cpu"):
			controller, files = "cpu", []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}
		default:
			continue
		}
		// A container may see only its own part of the hierarchy.
		mountRoot, mountPoint := unescapeMount(mount[3]), unescapeMount(mount[4])
		group, visible := strings.CutPrefix(ownCgroup(root, controller)+"/", strings.TrimSuffix(mountRoot, "/")+"/")
		if !visible {
			continue
		}
		for dir := path.Clean("/" + group); ; dir = path.Dir(dir) {
			if quota := readQuota(root, path.Join(".", mountPoint, dir), files); quota > 0 {
				cpus = int(min(int64(cpus), quota))
			}
			if dir == "/" {
				break
			}
		}
	}
	return cpus
}

func ownCgroup(root fs.FS, controller string) string {
	for line := range strings.Lines(readFile(root, "proc/self/cgroup")) {
		// ID:CONTROLLERS:PATH
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 && listed(fields[1], controller) {
			return fields[2]
		}
	}
	return "/"
}

// readQuota returns a quota in whole CPUs, or 0 for none. Together the files
// hold the allowed time ("max" or -1 for no limit) and the period.
func readQuota(root fs.FS, dir string, files []string) int64 {
	var numbers []int64
	for _, name := range files {
		for field := range strings.FieldsSeq(readFile(root, path.Join(dir, name))) {
			if n, err := strconv.ParseInt(field, 10, 64); err == nil && n > 0 {
				numbers = append(numbers, n)
			}
		}
	}
	if len(numbers) != 2 {
		return 0
	}
	return (numbers[0]-1)/numbers[1] + 1
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

func listed(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// readFile returns nothing for a file that cannot be read.
func readFile(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}
