package main

import (
	"bufio"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/prefork"
)

// serve prints its two addresses once it is ready, and then its vitals for each line of input.
func serve(workers int) error {
	donor := httptest.NewTLSServer(nil) // for its certificate
	donor.Close()
	p := prefork.New(&tine.Server{
		Handler:        answer,
		CleartextHTTP2: true,
		TLSConfig:      &tls.Config{Certificates: donor.TLS.Certificates},
		Admit: func(ctx *tine.RequestCtx) tine.Admission {
			return tine.Admission{StreamBody: string(ctx.Path()) == "/upload"}
		},
	})
	p.Workers = workers
	p.OnMasterReady = func([]int) error {
		fmt.Println(p.Addrs()[0], p.Addrs()[1])
		go func() {
			for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
				writeVitals(os.Stdout)
			}
		}()
		return nil
	}
	return p.ListenAndServeAll(prefork.Endpoint{Addr: "127.0.0.1:0"}, prefork.Endpoint{Addr: "127.0.0.2:0", TLS: true})
}

func answer(ctx *tine.RequestCtx) {
	ctx.Response.Header.Set("Worker", strconv.Itoa(os.Getpid()))
	ctx.Response.Header.SetBytesV("Token", ctx.Request.Header.Peek("Token"))
	switch string(ctx.Path()) {
	case "/nap":
		time.Sleep(20 * time.Millisecond)
		fallthrough
	case "/echo":
		ctx.SetBody(ctx.PostBody())
	case "/drip":
		for body := ctx.PostBody(); len(body) > 0 && ctx.Flush() == nil; {
			n, _ := ctx.Write(body[:min(len(body), 10_000)])
			body = body[n:]
		}
	case "/upload":
		sum := sha256.New()
		if _, err := io.Copy(sum, ctx.RequestBodyStream()); err == nil {
			ctx.SetBody(sum.Sum(nil))
		}
	case "/hold":
		<-ctx.Context().Done()
	case "/vitals":
		writeVitals(ctx)
	}
}

// vitals are what a leak would make grow.
type vitals struct {
	HeapKiB, Goroutines, Descriptors int
}

func writeVitals(w io.Writer) {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, _ := os.ReadDir("/proc/self/fd") // none is an error for the reader
	_ = json.NewEncoder(w).Encode(vitals{int(memory.HeapAlloc >> 10), runtime.NumGoroutine(), len(open)})
}

// exceeds allows for spare goroutines, whose number follows the busiest moment so far.
func (v vitals) exceeds(before vitals) bool {
	return v.HeapKiB > before.HeapKiB+512 || v.Goroutines > before.Goroutines+2*callers || v.Descriptors > before.Descriptors || v.Descriptors == 0
}
