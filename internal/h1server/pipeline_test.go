package h1server_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestHalfClose(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			<-ctx.Context().Done()
			st.Echo(ctx)
		})
		c := s.Dial().Send(st.Post("/", "a") + st.Get("/b")).HalfClose()
		c.Expect(200, "/a")
		c.Expect(200, "/b")
		c.ExpectClosed()
		for _, cut := range []string{"GET / HT", st.Head("POST", "/", "Content-Length: 2") + "a", st.Head("POST", "/", st.Chunked) + "1\r\na\r\n"} {
			s.Dial().Send(cut).HalfClose().ExpectLast(400, "middle of a message")
		}
	})
}

func TestFinishedAnswerIsNotHeld(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		c := st.ServeFunc(t, d, g.Handler).Dial()
		c.Send(st.Get("/a")+"GET /b").Expect(200, "/a")
		c.Send(st.AfterTarget+"\r\n"+st.Head("POST", "/c", "Content-Length: 1")).Expect(200, "/b")
		c.Send("d"+st.Get("/wait")).Expect(200, "/cd")
		g.Open()
		c.Expect(200, "/wait")
	})
}

// However the network cuts a pipeline, each answer is whole and in order.
func TestCuttingTheInputChangesNothing(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		random := rand.New(rand.NewPCG(7, 7))
		size := func() int { return random.IntN(1 << random.IntN(17)) }
		for _, streamed := range []bool{false, true} {
			var wire strings.Builder
			var bodies []string
			for i := range 150 {
				path := fmt.Sprint("/", i)
				body := strings.Repeat(fmt.Sprint(i, ","), size()/3)
				padding := "Padding: " + strings.Repeat("p", size()/2)
				bodies = append(bodies, path+body)
				if i%2 == 0 {
					wire.WriteString(st.Post(path, body, padding))
					continue
				}
				wire.WriteString(st.Head("POST", path, padding, st.Chunked))
				for body != "" {
					n := min(len(body), 1+size())
					fmt.Fprintf(&wire, "%x\r\n%s\r\n", n, body[:n])
					body = body[n:]
				}
				wire.WriteString("0\r\nA: b\r\n\r\n")
			}
			var pieces []string
			for rest := wire.String(); rest != ""; {
				n := min(len(rest), 1+size()/4)
				pieces = append(pieces, rest[:n])
				rest = rest[n:]
			}

			c := st.Serve(t, d, &tine.Server{Handler: st.Echo, StreamRequestBody: streamed}).Dial()
			go func() {
				for _, piece := range pieces {
					if _, err := io.WriteString(c, piece); err != nil {
						return // the reader reports it
					}
				}
			}()
			for _, body := range bodies {
				c.Expect(200, body)
			}
		}
	})
}

func TestFinishedAnswerDoesNotWaitForTheNextBody(t *testing.T) {
	body := strings.Repeat("b", 100<<10)
	upload := st.Post("/b", body)
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		for _, streamed := range []bool{false, true} {
			c := st.Serve(t, d, &tine.Server{Handler: st.Echo, StreamRequestBody: streamed}).Dial()
			c.Send(st.Get("/a")+upload[:1000]).Expect(200, "/a")
			c.Send(upload[1000:]).Expect(200, "/b"+body)
		}
	})
}

// Responses take different ways out by their size and kind, and none may overtake another.
func TestResponsesOfEveryKindStayInOrder(t *testing.T) {
	text := st.Numbered(20_000, "%d,")
	handler := func(ctx *tine.RequestCtx) {
		body := text[:ctx.QueryArgs().GetUintOrZero("size")]
		switch string(ctx.Path()) {
		case "/raw":
			ctx.Response.SetBodyRaw([]byte(body))
		case "/stream":
			ctx.SetBodyStream(strings.NewReader(body), -1)
		case "/flush":
			ctx.WriteString(body[:len(body)/2])
			_ = ctx.Flush()
			ctx.WriteString(body[len(body)/2:])
		case "/sleep":
			time.Sleep(time.Millisecond)
			fallthrough
		default:
			ctx.WriteString(body)
		}
	}
	paths := []string{"/", "/", "/", "/", "/raw", "/stream", "/flush", "/sleep"}
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		random := rand.New(rand.NewPCG(3, 4))
		c := st.ServeFunc(t, d, handler).Dial()
		for range 20 {
			sizes := make([]int, 1+random.IntN(30))
			var wire strings.Builder
			for i := range sizes {
				sizes[i] = random.IntN(1 << random.IntN(17))
				wire.WriteString(st.Get(fmt.Sprint(paths[random.IntN(len(paths))], "?size=", sizes[i])))
			}
			c.Send(wire.String())
			for _, size := range sizes {
				c.Expect(200, text[:size])
			}
		}
	})
}
