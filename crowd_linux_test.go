package tine_test

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/race"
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
	s := serve(t, onLoop, &tine.Server{ReadHeaderTimeout: time.Hour, StallTimeout: time.Hour, Handler: func(ctx *tine.RequestCtx) {
		if echo(ctx); string(ctx.Path()) == "/slow" {
			answered.Add(1)
		}
	}})
	upload := strings.Repeat("u", 100<<10)
	beServed := func() {
		c := s.dial()
		defer c.Close()
		c.send(get("/")).expect(200, "/")
		c.send(post("/", upload)).expect(200, "/"+upload)
	}

	request := []byte(post("/slow", "body"))
	stops := []int{0, len("POST /sl"), len(request) - len("dy")}
	before, slow := liveHeap(), make([]int, crowd)
	for i := range slow {
		fd, connect := dialRaw(t)
		defer syscall.Close(fd) // over its unread answer, which leaves no TIME_WAIT
		connect(s.ln.Addr())
		must(syscall.Write(fd, request[:stops[i%len(stops)]]))
		if slow[i] = fd; i%100 == 0 { // which also keeps the listener's queue from overflowing
			beServed()
		}
	}
	beServed()
	each := (liveHeap() - before) / int64(crowd)
	t.Logf("%d slow clients hold %d bytes each", crowd, each)
	if each > 48<<10 || answered.Load() != 0 {
		t.Errorf("each holds %d bytes, and %d were answered", each, answered.Load())
	}

	for i, fd := range slow {
		must(syscall.Write(fd, request[stops[i%len(stops)]:]))
	}
	eventually(t, "every slow client is served too", func() bool { return answered.Load() == int64(crowd) })
}
