package h1server_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

// A request's head lies in the input buffer, which later input moves and other connections reuse.
// These tests do both while a handler still has a right to the head.

const (
	ownTarget = "/own?q=query"
	ownHead   = "[POST /own?q=query /own test token query cookie]"
)

var ownFields = []string{"X-Token: token", "Cookie: sid=cookie"}

func borrowHead(ctx *tine.RequestCtx) [][]byte {
	h := &ctx.Request.Header
	return [][]byte{ctx.Method(), h.RequestURI(), ctx.Path(), ctx.Host(), h.Peek("X-Token"), ctx.QueryArgs().Peek("q"), h.Cookie("sid")}
}

// checkHead looks at slices that were taken earlier, and at new ones.
func checkHead(t *testing.T, ctx *tine.RequestCtx, earlier [][]byte) {
	if got := fmt.Sprintf("%s %s", earlier, borrowHead(ctx)); got != ownHead+" "+ownHead {
		t.Errorf("the head reads %.200q", got)
	}
}

// overwriteBuffers has the server fill whichever buffers it takes to be free.
func overwriteBuffers(s *st.Server) {
	for _, size := range []int{200, 3000, 30_000} {
		c := s.Dial()
		c.Send(st.Get("/other", "Padding: "+strings.Repeat("x", size))).Expect(200, "")
		c.Close()
	}
}

func isOther(ctx *tine.RequestCtx) bool { return string(ctx.Path()) == "/other" }

func TestHeadOutlastsTheReadingOfItsBody(t *testing.T) {
	body := strings.Repeat("b", 100<<10)
	chunks := strings.Repeat("400\r\n"+body[:1<<10]+"\r\n", 100) + "0\r\nSum: " + body[:5000] + "\r\n\r\n"
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		for _, streamed := range []bool{false, true} {
			admitted := make(chan [][]byte, 1)
			s := st.Serve(t, d, &tine.Server{
				Admit: func(ctx *tine.RequestCtx) tine.Admission {
					if !isOther(ctx) {
						admitted <- borrowHead(ctx)
					}
					return tine.Admission{StreamBody: streamed}
				},
				Handler: func(ctx *tine.RequestCtx) {
					if isOther(ctx) {
						return
					}
					earlier := borrowHead(ctx)
					size := len(ctx.PostBody())
					checkHead(t, ctx, earlier)
					checkHead(t, ctx, <-admitted)
					fmt.Fprint(ctx, size)
				},
			})
			c := s.Dial()
			for _, request := range []string{st.Post(ownTarget, body, ownFields...), st.Head("POST", ownTarget, append(ownFields, st.Chunked)...) + chunks} {
				c.Send(st.Get("/other")+request[:200]).Expect(200, "")
				overwriteBuffers(s)
				c.Send(request[200:]+st.Get("/other")).Expect(200, "102400")
				c.Expect(200, "")
			}
		}
	})
}

func TestHeadOutlastsOtherInput(t *testing.T) {
	// Each calls wait at a time when it may still use ctx.
	for name, run := range map[string]func(ctx *tine.RequestCtx, wait func()){
		"blocked handler": func(_ *tine.RequestCtx, wait func()) { wait() },
		"handler that watches its context": func(ctx *tine.RequestCtx, wait func()) {
			ctx.Context().Done()
			wait()
		},
		"hijacker": func(ctx *tine.RequestCtx, wait func()) {
			ctx.Hijack(func(conn net.Conn) {
				_, _ = io.CopyN(io.Discard, conn, 10)
				wait()
			})
		},
		"handler after HijackNow": func(ctx *tine.RequestCtx, wait func()) {
			conn := st.Must(ctx.HijackNow())
			defer conn.Close()
			_, _ = io.CopyN(io.Discard, conn, 10)
			wait()
		},
		"late handler": func(ctx *tine.RequestCtx, wait func()) {
			ctx.TimeoutError("late")
			ended := ctx.Context().Done()
			go func() {
				<-ended
				wait()
			}()
		},
	} {
		t.Run(name, func(t *testing.T) {
			st.EachDriver(t, func(t *testing.T, d st.Driver) {
				g := st.NewGate()
				checked := make(chan struct{})
				s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
					if isOther(ctx) {
						return
					}
					earlier := borrowHead(ctx)
					run(ctx, func() {
						g.Wait()
						checkHead(t, ctx, earlier)
						close(checked)
					})
				})
				c := s.Dial().Send(st.Post(ownTarget, "body", ownFields...) + st.Get("/other"))
				st.Await(t, "the handler", g.Entered)
				_, _ = io.WriteString(c, st.Get("/other", "Padding: "+strings.Repeat("x", 9000))) // the server may have closed
				overwriteBuffers(s)
				g.Open()
				st.Await(t, "the check", checked)
			})
		})
	}
}
