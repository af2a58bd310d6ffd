package prefork

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/socket"
	"github.com/tinehttp/tine/internal/worker"
)

var procsAtStart = runtime.GOMAXPROCS(0)

// TestMain turns the test binary into the program under test when asked to.
func TestMain(m *testing.M) {
	log.SetFlags(0)
	switch os.Args[min(1, len(os.Args)-1)] {
	case "app":
		if err := runApp(os.Args[2:]); err != nil {
			log.Fatal("error: ", err)
		}
	case "subprocess":
		fmt.Printf("child=%v GOMAXPROCS=%s sockets=%d", IsChild(), os.Getenv("GOMAXPROCS"), countSockets())
	default:
		os.Setenv("GORACE", "atexit_sleep_ms=0") // or each process sleeps a second as it exits
		m.Run()
	}
}

func runApp(args []string) error {
	server := &appServer{Server: http.Server{Handler: routes()}}
	p := New(server)
	flags := flag.NewFlagSet("app", flag.ExitOnError)
	flags.IntVar(&p.Workers, "workers", 2, "")
	flags.StringVar(&p.Network, "network", "", "")
	flags.BoolVar(&p.Reuseport, "reuseport", false, "")
	flags.DurationVar(&p.ShutdownGracePeriod, "grace", patience, "")
	flags.StringVar(&server.fault, "fault", "", "")
	addr := flags.String("addr", "127.0.0.1:0", "")
	gate := flags.String("gate", "", "workers wait in start-up while this file exists")
	cycles := flags.Bool("cycles", false, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	p.OnMasterReady = func(pids []int) error {
		log.Println("ready", p.Addr(), strings.Trim(fmt.Sprint(pids), "[]"))
		return nil
	}

	switch {
	case *cycles && !IsChild():
		return startAndStop(p)
	case server.fault == "start" && IsChild():
		os.Exit(7)
	case server.fault == "hook":
		p.OnMasterReady = func([]int) error { panic("bad hook") }
	case server.fault == "early-subprocess" && IsChild():
		log.Print("subprocess: ", subprocess())
	case server.fault == "late-mark":
		os.Setenv(worker.Mark, "1")
	case server.fault == "own-child" && !IsChild():
		cmd := exec.Command("sh", "-c", "exit 3")
		if err := cmd.Start(); err != nil {
			return err
		}
		defer func() { log.Print("own child: ", cmd.Wait()) }()
	}
	for IsChild() && exists(*gate) {
		time.Sleep(5 * time.Millisecond)
	}
	err := p.ListenAndServe(*addr)
	if IsChild() {
		log.Print("worker returned ", err)
		if server.fault == "linger" {
			time.Sleep(time.Hour)
		}
	}
	return err
}

type appServer struct {
	http.Server
	fault string
}

func (s *appServer) Serve(ln net.Listener) error {
	if _, ok := ln.(*socket.Listener); !ok {
		return fmt.Errorf("got a %T", ln)
	}
	switch s.fault {
	case "serve":
		return errors.New("bad configuration")
	case "no-accept":
		stopped := make(chan struct{})
		s.RegisterOnShutdown(func() { close(stopped) })
		<-stopped
		return nil
	case "slow-accept":
		ln = slowListener{ln}
	case "late-mark":
		log.Println("ready", ln.Addr())
	}
	return s.Server.Serve(ln)
}

func (s *appServer) Shutdown(ctx context.Context) error {
	log.Print("shutdown")
	return s.Server.Shutdown(ctx)
}

// slowListener needs longer than readTime for a queue of ten.
type slowListener struct{ net.Listener }

func (l slowListener) Accept() (net.Conn, error) {
	time.Sleep(readTime / 5)
	return l.Listener.Accept()
}

func routes() http.Handler {
	mux := http.NewServeMux()
	answer := func(path string, f func() any) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, f()) })
	}
	answer("/", func() any { return "ok" })
	answer("/pid", func() any { return os.Getpid() })
	answer("/about", func() any { return fmt.Sprint(IsChild(), procsAtStart, os.Args[1:]) })
	answer("/subprocess", func() any { return subprocess() })
	answer("/orphan", func() any { return exec.Command("sh", "-c", "true &").Run() })
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		log.Print("holding")
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	return mux
}

func subprocess() string {
	out, err := exec.Command(runningImage, "subprocess").Output()
	if err != nil {
		return err.Error()
	}
	return string(out)
}

func countSockets() (n int) {
	for fd := 3; fd < 100; fd++ {
		if _, err := unix.Getsockname(fd); err == nil {
			n++
		}
	}
	return n
}

// startAndStop runs 20 masters on one port, which end in different ways, and
// returns what they left behind.
func startAndStop(p *Prefork) error {
	debug.SetGCPercent(-1) // finalizers would hide leaked descriptors
	errHook := errors.New("hook says no")
	addr, descriptors := "127.0.0.1:0", 0
	for i := range 20 {
		want := []error{nil, errHook}[i%2]
		p.Reuseport = i%4 < 2
		p.OnMasterReady = func([]int) error {
			if err := p.ListenAndServe("127.0.0.1:0"); !errors.Is(err, errSecondCall) {
				return fmt.Errorf("a second master: %w", err)
			}
			if want != nil {
				return want
			}
			return syscall.Kill(os.Getpid(), syscall.SIGTERM)
		}
		if err := p.ListenAndServe(addr); !errors.Is(err, want) {
			return fmt.Errorf("run %d: %w", i, errors.Join(err, errors.New("wrong result")))
		}
		if addr = p.Addr().String(); i == 0 {
			descriptors = countDescriptors(os.Getpid())
		}
	}
	if now := countDescriptors(os.Getpid()); now != descriptors {
		return fmt.Errorf("%d descriptors became %d", descriptors, now)
	}
	if pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); !errors.Is(err, unix.ECHILD) {
		return fmt.Errorf("a child is left: %d", pid)
	}
	return goleak.Find()
}
