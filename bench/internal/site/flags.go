package site

import (
	"flag"
	"strconv"
	"time"
)

// Flags is a server's command line.
type Flags struct {
	Addr      string // where to listen
	Backend   string // the backend's address; if empty, PathBackend fails
	Cert, Key string // PEM files; if empty, no TLS
	HTTP2     bool   // also without TLS
	Dir       string // the files to serve, for a server that does

	Replay         string        // if set, the shape to replay from memory instead of listening
	ReplayFor      time.Duration // for how long
	ReplayRequests int           // if set, replay exactly this many, with no warm-up
}

// ParseFlags parses the command line, with any flags that the caller has defined.
func ParseFlags() Flags {
	var f Flags
	flag.StringVar(&f.Addr, "addr", "127.0.0.1:8080", "`address` to listen on")
	flag.StringVar(&f.Backend, "backend", "", "`address` of the backend")
	flag.StringVar(&f.Cert, "cert", "", "serve TLS with the certificate in this `file`")
	flag.StringVar(&f.Key, "key", "", "the `file` with the certificate's key")
	flag.BoolVar(&f.HTTP2, "http2", false, "speak HTTP/2")
	flag.StringVar(&f.Dir, "dir", "", "the `directory` to serve")
	flag.StringVar(&f.Replay, "replay", "", "do not listen, but replay this `shape` from memory and print the cost")
	flag.DurationVar(&f.ReplayFor, "replay-for", time.Second, "length of the replay")
	flag.IntVar(&f.ReplayRequests, "replay-requests", 0, "replay exactly this `number` of requests, however long they take")
	flag.Parse()
	return f
}

// Args returns the arguments that ParseFlags turns into f. It leaves out what is zero.
func (f Flags) Args() (args []string) {
	for name, value := range map[string]string{
		"-addr": f.Addr, "-backend": f.Backend, "-cert": f.Cert, "-key": f.Key, "-dir": f.Dir, "-replay": f.Replay,
	} {
		if value != "" {
			args = append(args, name, value)
		}
	}
	if f.ReplayFor != 0 {
		args = append(args, "-replay-for", f.ReplayFor.String())
	}
	if f.ReplayRequests != 0 {
		args = append(args, "-replay-requests", strconv.Itoa(f.ReplayRequests))
	}
	if f.HTTP2 {
		args = append(args, "-http2")
	}
	return args
}
