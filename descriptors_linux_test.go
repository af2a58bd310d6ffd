package tine_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/tinehttp/tine"
)

const (
	fewDescriptorsVariable = "TINE_TEST_FEW_DESCRIPTORS"
	fewDescriptors         = 128
)

// The test binary becomes a server that has few descriptors, and whose timeouts free none.
func init() {
	d := driver(os.Getenv(fewDescriptorsVariable))
	if d == "" {
		return
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: fewDescriptors, Max: fewDescriptors}); err != nil {
		panic(err)
	}
	ln := must(tine.Listen("127.0.0.1:0"))
	if d == wrapped {
		ln = wrappingListener{must(net.Listen("tcp", "127.0.0.1:0"))}
	}
	fmt.Println(ln.Addr())
	server := &tine.Server{
		CleartextHTTP2: true, ReadHeaderTimeout: -1, StallTimeout: -1, IdleTimeout: -1, Logger: log.New(io.Discard, "", 0),
		Handler: func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/events" {
				<-ctx.Context().Done()
			}
			echo(ctx)
		},
	}
	go func() { panic(server.Serve(ln)) }()
	select {}
}

// A remoteListener only tells where another process listens.
type remoteListener struct {
	net.Listener
	addr net.Addr
}

func (l remoteListener) Addr() net.Addr { return l.addr }

func serveWithFewDescriptors(t *testing.T, d driver) *site {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), fewDescriptorsVariable+"="+string(d))
	stdout := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	addr, _, _ := bufio.NewReader(stdout).ReadLine()
	return &site{t: t, driver: d, ln: remoteListener{addr: must(net.ResolveTCPAddr("tcp", string(addr)))}}
}

func TestAddressWithMostConnectionsLosesItsDescriptors(t *testing.T) {
	t.Parallel()
	holds := map[string]func(s *site){
		"silent":  func(s *site) { s.dial() },
		"idle":    func(s *site) { s.dial().send(get("/")) },
		"in head": func(s *site) { s.dial().send("GET /") },
		"in body": func(s *site) { s.dial().send(head("POST", "/", "Content-Length: 1")) },
		"HTTP/2":  func(s *site) { s.dialHTTP2().get("/") },
		"stream":  func(s *site) { s.dialHTTP2().open(false, request("POST", "/")) },
		"handler": func(s *site) { s.dial().send(get("/events")) },
	}
	for _, d := range []driver{onLoop, wrapped} {
		// All are set up first, so that they age together.
		newcomers, modest := map[string]*client{}, map[string]*client{}
		for name, hold := range holds {
			s := serveWithFewDescriptors(t, d)
			modest[name] = s.from(2).dial()
			modest[name].send(get("/")).expect(200, "/")
			for range fewDescriptors + 10 {
				hold(s)
			}
			newcomers[name] = s.from(3).dial().send(get("/" + string(d)))
		}
		for name, c := range newcomers {
			t.Log(d, name)
			c.expect(200, "/"+string(d))
			modest[name].send(get("/oldest")).expect(200, "/oldest")
		}
	}
}
