package cgroup

import (
	"testing"
	"testing/fstest"
)

func TestWorkersFollowTheQuota(t *testing.T) {
	const (
		v2 = "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
		v1 = "31 20 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n" +
			`32 20 0:28 /pod\040a /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct` + "\n"
		inV1 = "5:cpuset:/\n4:cpu,cpuacct:/pod a/app\n0::/\n"
	)
	type files map[string]string
	for _, c := range []struct {
		name, mounts, groups string
		files                files
		want                 int
	}{
		{"no cgroups", "", "", nil, 64},
		{"no quota", v2, "0::/\n", files{"cg/cpu.max": "max 100000\n"}, 64},
		{"two CPUs", v2, "0::/\n", files{"cg/cpu.max": "200000 100000\n"}, 2},
		{"one CPU", v2, "0::/\n", files{"cg/cpu.max": "100000 100000\n"}, 1},
		{"a tenth", v2, "0::/\n", files{"cg/cpu.max": "10000 100000\n"}, 1},
		{"two and a half", v2, "0::/\n", files{"cg/cpu.max": "250000 100000\n"}, 3},
		{"more than the host has", v2, "0::/\n", files{"cg/cpu.max": "9900000000000 1000\n"}, 64},
		{"tighter parent", v2, "1:name=systemd:/x\n0::/a/b\n", files{"cg/a/b/cpu.max": "800000 100000", "cg/a/cpu.max": "300000 100000"}, 3},
		{"version 1", v2 + v1, inV1, files{"cg/cpu,cpuacct/app/cpu.cfs_quota_us": "200000\n", "cg/cpu,cpuacct/app/cpu.cfs_period_us": "50000\n"}, 4},
		{"version 1, no quota", v1, inV1, files{"cg/cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cg/cpu,cpuacct/cpu.cfs_period_us": "100000\n"}, 64},
		{"another group's mount", v1, "4:cpu:/pod ab\n", files{"cg/cpu,cpuacct/cpu.cfs_quota_us": "1000", "cg/cpu,cpuacct/cpu.cfs_period_us": "1000"}, 64},
	} {
		root := fstest.MapFS{"proc/self/mountinfo": {Data: []byte(c.mounts)}, "proc/self/cgroup": {Data: []byte(c.groups)}}
		for name, text := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := withinQuota(root, 64); got != c.want {
			t.Errorf("%s: %d workers on 64 CPUs, want %d", c.name, got, c.want)
		}
	}
}

func TestMemoryLimitIsTheTightest(t *testing.T) {
	root := fstest.MapFS{
		"proc/self/mountinfo": {Data: []byte("30 20 0:26 / /v2 rw - cgroup2 cgroup2 rw\n31 20 0:27 / /v1 rw - cgroup cgroup rw,memory\n")},
		"proc/self/cgroup":    {Data: []byte("4:memory:/a\n0::/a/b\n")},
	}
	for _, c := range []struct {
		file, text string
		want       int64
	}{
		{"v2/a/b/memory.max", "max\n", 0},
		{"v1/memory.limit_in_bytes", "9223372036854771712\n", 0},
		{"v1/a/memory.limit_in_bytes", "8589934592\n", 8 << 30},
		{"v2/a/memory.max", "4096\n", 4096},
		{"v2/a/b/memory.high", "2048\n", 2048},
		{"v2/other/memory.max", "1\n", 2048},
	} {
		root[c.file] = &fstest.MapFile{Data: []byte(c.text)}
		if got := memoryLimit(root); got != c.want {
			t.Errorf("with %s: %d, want %d", c.file, got, c.want)
		}
	}
}
