package message

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// awkwardText mixes the bytes that some part of a message treats specially.
func awkwardText(rng *rand.Rand) string {
	return randomText(rng, 5, "a", "B", "é", " ", "\t", `"`, `\`, ",", ";", "=", "&", "+", "%", "%41", "/", ".", "?", "#", ":", "@", "\r\n", "\x00")
}

func describeCookie(c *Cookie) string {
	return fmt.Sprintf("%q %q %q %q %v", c.Key(), c.Value(), c.Domain(), c.Path(),
		[]any{c.Expire().Unix(), c.MaxAge(), c.HTTPOnly(), c.Secure(), c.SameSite(), c.Partitioned()})
}

func TestCookiesReadBack(t *testing.T) {
	rng := seeded()
	for range 3000 {
		var c, read Cookie
		c.SetKey(awkwardText(rng) + "k" + awkwardText(rng))
		c.SetValue(awkwardText(rng))
		c.SetDomain(randomText(rng, 3, "a.test", ".", " ", ";"))
		c.SetPath(awkwardText(rng))
		c.SetMaxAge(rng.IntN(4) - 1)
		c.SetHTTPOnly(rng.IntN(2) == 0)
		c.SetSameSite(CookieSameSite(rng.IntN(5)))
		c.SetPartitioned(rng.IntN(2) == 0)
		if rng.IntN(2) == 0 {
			c.SetExpire(time.Unix(rng.Int64N(1<<32), 0))
			c.SetSecure(rng.IntN(2) == 0)
		}

		var resp, respRead Response
		resp.Header.SetCookie(&c)
		must(t, respRead.Read(reader(resp.String())))
		read.SetKeyBytes(c.Key())
		want(t, c.String()+" is found", respRead.Header.Cookie(&read), true)
		wantText(t, c.String(), describeCookie(&read), describeCookie(&c))

		var req, reqRead Request
		req.SetRequestURI("http://test/")
		req.Header.SetCookie("first", "1")
		req.Header.SetCookieBytesKV(c.Key(), c.Value())
		must(t, reqRead.Read(reader(req.String())))
		wantText(t, "in a request", reqRead.Header.CookieBytes(c.Key()), string(c.Value()))
	}
}

func TestArgsReadBack(t *testing.T) {
	rng := seeded()
	for range 3000 {
		var args, read Args
		var pairs []string
		for range rng.IntN(4) {
			key := awkwardText(rng)
			value := awkwardText(rng)
			args.Add(key, value)
			pairs = append(pairs, key+"="+value)
		}
		read.Parse(args.String())
		wantText(t, args.String(), listed(read.All()), strings.Join(pairs, "|"))
	}
}

func TestURIsReadBack(t *testing.T) {
	rng := seeded()
	describe := func(u *URI) string {
		return fmt.Sprintf("%q %q %q %q", u.Scheme(), u.Host(), u.Path(), listed(u.QueryArgs().All()))
	}
	for range 3000 {
		var req, read Request
		var parsed URI
		u := req.URI()
		u.SetHost([]string{"a.test", "A.test:8", "[::1]:8"}[rng.IntN(3)])
		if rng.IntN(2) == 0 {
			u.SetPath(awkwardText(rng))
			u.SetQueryString(awkwardText(rng))
		} else {
			u.SetDecodedPath(awkwardText(rng))
			u.QueryArgs().Add(awkwardText(rng), awkwardText(rng))
		}
		before := describe(u)
		must(t, parsed.Parse(nil, u.FullURI()))
		wantText(t, "parsed", describe(&parsed), before)
		must(t, read.Read(reader(req.String())))
		wantText(t, "in a request", describe(read.URI()), before)
		wantText(t, "after Write", describe(u), before)
		u.SetPathBytes(u.Path())
		wantText(t, "with its own path", describe(u), before)
	}
}

func TestFieldsReadBack(t *testing.T) {
	rng := seeded()
	names := []string{"x-a", "X-A", "ETag", "Set-Cookie", "Cookie", "Server", "Content-Type", "Connection", "Date"}
	for range 3000 {
		var req, reqRead Request
		var resp, respRead Response
		req.SetRequestURI("http://test/")
		resp.Header.Set(HeaderDate, "now")
		resp.Header.SetNoDefaultContentType(true)
		respRead.Header.SetNoDefaultContentType(true)
		for range 6 {
			name := names[rng.IntN(len(names))]
			value := "<" + strings.ReplaceAll(awkwardText(rng), "\x00", "") + ">"
			step := rng.IntN(3)
			for _, h := range []*header{&req.Header.header, &resp.Header.header} {
				switch step {
				case 0:
					h.Set(name, value)
					wantText(t, "after Set of "+name, joined(h.PeekAll(name)), strings.ReplaceAll(value, "\r\n", "  "))
				case 1:
					h.Add(name, value)
				case 2:
					if name != HeaderDate { // Write would add one
						h.Del(name)
					}
				}
			}
		}
		must(t, reqRead.Read(reader(req.String())))
		must(t, respRead.Read(reader(resp.String())))
		for _, name := range names {
			wantText(t, "request's "+name, joined(reqRead.Header.PeekAll(name)), joined(req.Header.PeekAll(name)))
			wantText(t, "response's "+name, joined(respRead.Header.PeekAll(name)), joined(resp.Header.PeekAll(name)))
		}
	}
}
