package site

import (
	"flag"
	"time"
)

// Flags is a server's command line.
type Flags struct {
	Addr      string        // where to listen
	Backend   string        // the backend's address; if empty, PathBackend fails
	Cert, Key string        // PEM files; if empty, no TLS
	Replay    string        // if set, the shape to replay from memory instead of listening
	ReplayFor time.Duration // for how long
}

// ParseFlags parses the command line, with any flags that the caller has defined.
func ParseFlags() Flags {
	var f Flags
	flag.StringVar(&f.Addr, "addr", "127.0.0.1:8080", "`address` to listen on")
	flag.StringVar(&f.Backend, "backend", "", "`address` of the backend")
	flag.StringVar(&f.Cert, "cert", "", "serve TLS with the certificate in this `file`")
	flag.StringVar(&f.Key, "key", "", "the `file` with the certificate's key")
	flag.StringVar(&f.Replay, "replay", "", "do not listen, but replay this `shape` from memory and print the cost")
	flag.DurationVar(&f.ReplayFor, "replay-for", time.Second, "length of the replay")
	flag.Parse()
	return f
}

// Args returns the arguments that ParseFlags turns into f.
func (f Flags) Args() []string {
	return []string{
		"-addr", f.Addr, "-backend", f.Backend, "-cert", f.Cert, "-key", f.Key,
		"-replay", f.Replay, "-replay-for", f.ReplayFor.String(),
	}
}
