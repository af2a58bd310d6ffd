package transport_test

import (
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/race"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestSlowClientsDoNotStopANormalOne(t *testing.T) {
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil {
		t.Fatal(err)
	}
	crowd := int(min(10_000, descriptors.Cur*49/100-min(descriptors.Cur/4, 50))) // both ends of each are in this process
	if race.Enabled {
		crowd = min(crowd, 2000)
	}
	var answered atomic.Int64
	// Timeouts would thin the crowd out on a slow machine.
	s := st.Serve(t, st.Loop, &tine.Server{ReadHeaderTimeout: time.Hour, StallTimeout: time.Hour, Handler: func(ctx *tine.RequestCtx) {
		st.Echo(ctx)
		if string(ctx.Path()) == "/slow" {
			answered.Add(1)
		}
	}})
	upload := strings.Repeat("u", 100<<10)
	expectService := func() {
		c := s.Dial()
		defer c.Close()
		c.Send(st.Get("/")).Expect(200, "/")
		c.Send(st.Post("/", upload)).Expect(200, "/"+upload)
	}

	request := []byte(st.Post("/slow", "body"))
	stops := []int{0, len("POST /sl"), len(request) - len("dy")}
	before := st.LiveHeap()
	slow := make([]int, crowd)
	for i := range slow {
		fd, connect := st.RawSocket(t)
		defer syscall.Close(fd) // over its unread answer, which leaves no TIME_WAIT
		connect(s.Listener.Addr())
		st.Must(syscall.Write(fd, request[:stops[i%len(stops)]]))
		slow[i] = fd
		if i%100 == 0 { // which also keeps the listener's queue from overflowing
			expectService()
		}
	}
	expectService()
	each := (st.LiveHeap() - before) / int64(crowd)
	t.Logf("%d slow clients hold %d bytes each", crowd, each)
	if each > 48<<10 || answered.Load() != 0 {
		t.Errorf("each holds %d bytes, and %d were answered", each, answered.Load())
	}

	for i, fd := range slow {
		st.Must(syscall.Write(fd, request[stops[i%len(stops)]:]))
	}
	st.Eventually(t, "every slow client is served too", func() bool { return answered.Load() == int64(crowd) })
}

func TestIdleConnectionIsASmallStruct(t *testing.T) {
	const conns = 400
	s := st.ServeFunc(t, st.Loop, st.Echo)
	s.Dial().Send(st.Get("/")).Expect(200, "/")
	request := []byte(st.Get("/"))
	answer := make([]byte, 1024)
	heap := st.LiveHeap()
	goroutines := runtime.NumGoroutine()
	for range conns {
		fd, connect := st.RawSocket(t)
		defer syscall.Close(fd)
		connect(s.Listener.Addr())
		st.Must(syscall.Write(fd, request))
		st.Must(syscall.Read(fd, answer))
	}
	if each, more := (st.LiveHeap()-heap)/conns, runtime.NumGoroutine()-goroutines; each >= 1024 || more > conns/10 {
		t.Errorf("%d bytes for each idle connection, and %d goroutines for all", each, more)
	}
}
