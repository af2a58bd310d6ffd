package client_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tinehttp/tine/client"
)

// redirector answers /STATUS?LOCATION with that redirect, and describes any other request.
func redirector(w http.ResponseWriter, r *http.Request) {
	body := must(io.ReadAll(r.Body))
	if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
		w.Header().Set("Location", r.URL.RawQuery)
		w.WriteHeader(status)
		fmt.Fprint(w, "moved")
		return
	}
	seen := []string{r.Method, r.RequestURI, string(body)}
	for _, name := range []string{"Content-Type", "Accept", "Authorization", "Cookie", "X-Api-Key"} {
		seen = append(seen, r.Header.Get(name))
	}
	w.Header().Set("Seen", strings.Join(strings.Fields(strings.Join(seen, " ")), " "))
}

func seen(resp *client.Response) string { return string(resp.Header.Peek("Seen")) }

func TestRedirectsChangeMethodsByTheRFC(t *testing.T) {
	s := serve(t, redirector)
	c := use(t, &client.Client{MaxRedirects: 1})
	const kept = " /end b application/octet-stream"
	for call, want := range map[string]string{
		"POST 301": "GET /end", "POST 302": "GET /end", "POST 303": "GET /end", "POST 307": "POST" + kept, "POST 308": "POST" + kept,
		"PUT 301": "PUT" + kept, "PUT 302": "PUT" + kept, "PUT 303": "GET /end", "HEAD 303": "HEAD /end", "GET 300": "", "GET 304": "",
	} {
		method, status, _ := strings.Cut(call, " ")
		req := request(method, s.URL+"/"+status+"?end", "b")
		equal(t, call, seen(do(t, c, req)), want)
		equal(t, call+", streamed", seen(openStream(t.Context(), t, c, req)), want)
		equal(t, "the caller's request", string(req.Header.Method())+" "+string(req.Body()), method+" b")
	}
	for status, want := range map[string]int{"303": 200, "307": 307} {
		req := request("POST", s.URL+"/"+status+"?end", "")
		req.SetBodyStream(strings.NewReader("b"), 1)
		equal(t, "a stream and "+status, do(t, c, req).StatusCode(), want)
	}
	equal(t, "unasked", fetch(t, use(t, &client.Client{}), "GET", s.URL+"/302?end"), "moved")
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	home := serve(t, redirector)
	away := serve(t, redirector)
	c := use(t, &client.Client{MaxRedirects: 3})
	for location, want := range map[string]string{
		"/end":                                 "GET /end a Basic dTpw c=1 k",
		home.URL + "/end":                      "GET /end a Basic dTpw c=1 k",
		away.URL + "/end":                      "GET /end a",
		away.URL + "/302?" + home.URL + "/end": "GET /end a",
	} {
		req := request("GET", strings.Replace(home.URL, "//", "//u:p@", 1)+"/302?"+location, "")
		req.Header.Set("Accept", "a")
		req.Header.SetCookie("c", "1")
		req.Header.Set("X-Api-Key", "k")
		equal(t, location, seen(do(t, c, req)), want)
		req.Header.Set("Authorization", "Bearer")
		equal(t, location, seen(do(t, c, req)), strings.Replace(want, "Basic dTpw", "Bearer", 1))
	}
}

// RFC 9110 17.11: that is how a site keeps its fragment from the next.
func TestEmptyFragmentIsNotReplaced(t *testing.T) {
	req := request("GET", "http://a.test/#token", "")
	resp := new(client.Response)
	resp.SetStatusCode(302)
	resp.Header.Set("Location", "http://b.test/#")
	equal(t, "error", client.Redirect(req, resp), nil)
	equal(t, "URL", req.URI().String(), "http://b.test/#")
}

func TestRedirectsEnd(t *testing.T) {
	s := serve(t, redirector)
	c := use(t, &client.Client{})
	resp := new(client.Response)
	req := request("GET", s.URL+"/301?302?a//b%2Fc#top", "")
	equal(t, "location", must(c.DoRedirects(t.Context(), req, resp, 2)), s.URL+"/a//b%2Fc#top")
	equal(t, "request", seen(resp), "GET /a//b%2Fc")
	_, err := c.DoRedirects(t.Context(), req, resp, 1)
	fails(t, err, client.StepRedirect, client.ErrTooManyRedirects)
	for _, location := range []string{"file:///x", "mailto:a@b", "http://", "//[x", "https:/x"} {
		_, err = c.DoRedirects(t.Context(), request("GET", s.URL+"/302?"+location, ""), resp, 1)
		fails(t, err, client.StepRedirect, client.ErrInvalidURL)
	}
}

func TestCredentialsInALocationAreForItsHost(t *testing.T) {
	home := serve(t, redirector)
	away := serve(t, redirector)
	c := use(t, &client.Client{MaxRedirects: 2})
	start := strings.Replace(home.URL, "//", "//home:p@", 1) + "/302?" + strings.Replace(away.URL, "//", "//u:p@", 1)
	equal(t, "there", seen(do(t, c, request("GET", start+"/302?/end", ""))), "GET /end Basic dTpw")
	equal(t, "beyond", seen(do(t, c, request("GET", start+"/302?"+home.URL+"/end", ""))), "GET /end")
}

func TestBodyOfAFollowedRedirectDoesNotMatter(t *testing.T) {
	const head = "HTTP/1.1 302 Found\r\nLocation: /end\r\n"
	for name, test := range map[string]struct {
		rest, late string
		conns      int
	}{
		"whole":       {sized, "", 1},
		"late":        {"Content-Length: 5\r\n\r\n", "hello", 1},
		"mislabelled": {"Content-Encoding: gzip\r\n" + sized, "", 1},
		"too large":   {"Content-Length: 999999999999\r\n\r\n", "", 2},
		"malformed":   {inChunks + "zz\r\n", "", 2},
		"stalled":     {"Content-Length: 6\r\n\r\n", "hello", 2},
		"endless":     {"\r\n", "", 2},
	} {
		for _, streamed := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				var conns atomic.Int32
				c := piped(t, &client.Client{MaxRedirects: 1, Decompress: true, MaxResponseBodySize: 2}, func(p *peer) {
					conns.Add(1)
					if strings.Contains(p.head(), "/start") {
						p.say(head + test.rest)
						if test.late != "" {
							p.say(test.late)
						}
						p.head()
					}
					p.say(okReply)
				})
				resp := &client.Response{StreamBody: streamed}
				start := time.Now()
				equal(t, name, c.Do(t.Context(), request("GET", "http://h.test/start", ""), resp), nil)
				equal(t, name+": body", string(resp.Body()), "ok")
				equal(t, name+": connections", int(conns.Load()), test.conns)
				equal(t, name+": soon", time.Since(start) < time.Second, true)
			})
		}
	}
}

func TestLocationsAsServersWriteThem(t *testing.T) {
	for location, want := range map[string]string{
		"/a b?c d": "/a%20b?c%20d", "/ü?ü": "/%C3%BC?%C3%BC", "/\xe9": "/%E9", `a\b`: "/d/a%5Cb", "/a?%zz": "/a?%zz", "/a#b#c": "/a",
		"?x": "/d/s?x", "../../x": "/x", "//h.test?x": "/?x", "HTTP://H.TEST:80//x": "//x", "/x\r\nLocation: /y": "/x", "/x\r\n y": "/x%20y",
		`/a?id=a|b&q={"c":[1]}#d?e`: `/a?id=a|b&q={"c":[1]}`, "/a#b?c": "/a", "/a?": "/a?",
	} {
		c := piped(t, &client.Client{MaxRedirects: 1}, func(p *peer) {
			if target := strings.Fields(p.head())[1]; target == "/d/s?q" {
				p.say("HTTP/1.0 302 Found\r\nLocation: " + location + "\r\n\r\n")
			} else {
				p.say(status200 + "\r\n" + target)
			}
		})
		equal(t, location, fetch(t, c, "GET", "http://h.test/d/s?q"), want)
	}
}
