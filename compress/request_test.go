package compress_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
	"github.com/tinehttp/tine/internal/codec"
	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/tinetest"
)

func encode(coding codec.Coding, content string) string {
	var encoded bytes.Buffer
	w := must(coding.NewWriter(&encoded, 1))
	must(w.Write([]byte(content)))
	must(0, w.Close())
	return encoded.String()
}

func post(req *tine.Request, coding, body string) *tine.Request {
	req.Header.SetMethod("POST")
	req.Header.Set("Content-Encoding", coding)
	req.SetBodyString(body)
	return req
}

func TestDecodeRequests(t *testing.T) {
	handler := compress.DecodeRequests(func(ctx *tine.RequestCtx) {
		h := &ctx.Request.Header
		fmt.Fprintf(ctx, "%s|%d|%s", h.ContentEncoding(), h.ContentLength(), ctx.PostBody())
	}, len(text))
	type row struct {
		coding, body string
		status       int
		answer       string
	}
	decoded := fmt.Sprintf("|%d|%s", len(text), text)
	rows := []row{
		{"X-GZip", encode(codec.Gzip, text), 200, decoded},
		{", gzip ,", encode(codec.Gzip, text), 200, decoded},
		{"identity, gzip", encode(codec.Gzip, text), 200, decoded},
		{"identity,", "x", 200, "identity,|1|x"},
		{"gzip, gzip", "x", 415, "not one of"},
		{"", text, 200, decoded},
		{"identity", "x", 200, "identity|1|x"},
		{"compress", "x", 415, "not one of"},
		{"gzip, br", "x", 415, "not one of"},
	}
	for _, c := range codec.All {
		encoded := encode(c, text)
		rows = append(rows, row{string(c), encoded, 200, decoded}, row{string(c), encode(c, text+"!"), 413, "too large"},
			row{string(c), encoded[:len(encoded)-2], 400, "does not match"})
	}
	for _, streamed := range []bool{false, true} {
		for _, r := range rows {
			resp := must(tinetest.DoServer(&tine.Server{Handler: handler, StreamRequestBody: streamed}, post(new(tine.Request), r.coding, r.body)))
			if resp.StatusCode() != r.status || !strings.Contains(string(resp.Body()), r.answer) {
				t.Errorf("%q, streamed %v: %d %.60q, want %d %.60q", r.coding, streamed, resp.StatusCode(), resp.Body(), r.status, r.answer)
			}
		}
	}
}

func TestDecodedBodiesCountTowardsTheBudget(t *testing.T) {
	const size = 3 << 20
	body := encode(codec.Gzip, strings.Repeat("0", size))
	server := &tine.Server{MaxBufferedBytes: 16 << 20, Logger: log.New(io.Discard, "", 0)}
	var held int
	var refusal *tine.Response
	ask := func() *tine.Response { return must(tinetest.DoServer(server, post(new(tine.Request), "gzip", body))) }
	server.Handler = compress.DecodeRequests(func(*tine.RequestCtx) {
		held++
		if refusal != nil || held == 10 {
			return
		}
		resp := ask()
		if refusal == nil {
			refusal = resp
		}
	}, 0)
	ask()
	if held < 3 || held*size > 16<<20 || refusal.StatusCode() != 503 || refusal.Header.Peek("Retry-After") == nil {
		t.Errorf("after %d bodies: %s", held, refusal)
	}
	if status := ask().StatusCode(); status != 200 {
		t.Errorf("the room was not given back: %d", status)
	}
}

func TestBodiesInTheMakingAreLimitedTogether(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector multiplies the memory")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	const limit = 16 << 20
	body := encode(codec.Zstd, strings.Repeat("0", limit+1))
	handler := compress.DecodeRequests(writeText, limit)
	runtime.GC()
	var asking sync.WaitGroup
	for range 40 {
		asking.Go(func() {
			var ctx tine.RequestCtx
			post(&ctx.Request, "zstd", body)
			handler(&ctx)
			live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			metrics.Read(live)
			if ctx.Response.StatusCode() != 413 || live[0].Value.Uint64() > 20*limit {
				t.Errorf("status %d with %d MiB in use", ctx.Response.StatusCode(), live[0].Value.Uint64()>>20)
			}
		})
	}
	asking.Wait()
}
