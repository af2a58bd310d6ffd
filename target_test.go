package tine_test

import (
	"testing"

	"github.com/tinehttp/tine"
)

func TestHiddenDotSegmentIsRefused(t *testing.T) {
	const refusal = "the path has a dot segment that is hidden by percent-encoding\n"
	refused := []string{"/a/..%2Fx", "/a/%2e%2E/x", "/a/.%2e", "/a%2f../x", "/a%2F.", "/%2e?q", "/a/b%2F..%2F..%2Fx"}
	served := map[string]string{
		"/a/../x": "/x /x", "//a//b%2Fc/.": "/a/b/c/ /a/b%2Fc/", "/a%2Eb/%2e%2e%2e": "/a.b/... /a%2Eb/%2e%2e%2e",
		"/%252e%252e/x": "/%2e%2e/x /%252e%252e/x", "/a?b=/%2e%2e/": "/a /a?b=/%2e%2e/",
	}
	newServer := func() *tine.Server {
		return &tine.Server{
			Admit: func(ctx *tine.RequestCtx) tine.Admission {
				ctx.Write(ctx.Path())
				return tine.Admission{}
			},
			Handler: func(ctx *tine.RequestCtx) { ctx.WriteString(" " + string(ctx.Request.Target())) },
		}
	}
	c, p := serve(t, onLoop, newServer()).dial(), serveHTTP2(t, onLoop, newServer()).dialHTTP2()
	for _, target := range refused {
		c.send(get(target)).expect(400, refusal)
		c.send(post("http://test"+target, get("/smuggled"))).expect(400, refusal)
		p.expect(p.get(target), 400, refusal)
	}
	for target, want := range served {
		c.send(get(target)).expect(200, want)
		p.expect(p.get(target), 200, want)
	}
	c.Close()
	p.conn.Close()
}
