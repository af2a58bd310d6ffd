package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttputil"
)

func probeValues() {
	d := newDice(1)
	for i := range samples {
		probeURI(i, d.pick("http", "https", "HTTP")+"://"+d.pick("a.test", "A.Test:8080", "u:p@a.test", "[::1]:1")+d.path()+"?"+d.query()+d.pick("", "#f"))
		probeArgs(i, d)
		probeCookie(i, d)
		probeHeader(i, d)
		text := d.text(6, "a", "<", "&", "'", `"`, " ", "%41", "+", "é", "-", "/", "*")
		report(fmt.Sprint("text/", i), text, fasthttp.AppendHTMLEscape(nil, text),
			fasthttp.AppendQuotedArg(nil, []byte(text)), fasthttp.AppendUnquotedArg(nil, []byte(text)))
	}
	pipe := fasthttputil.NewPipeConns()
	report("pipe/close", pipe.Conn1().Close(), pipe.Conn2().Close(), pipe.Conn1().Close(), pipe.Close())
	probeURI(samples, "http://a.test/a%2Fb")
	for _, field := range strings.Fields("bytes=0-0 bytes=5- bytes=-3 bytes=-30 bytes=2-99 bytes=10- bytes=5-2 bytes=-0 bytes=- bytes=a-b bytes=0-1,3-4 items=0-1 bytes=1") {
		first, last, err := fasthttp.ParseByteRange([]byte(field), 10)
		report("range/"+field, first, last, err)
	}
	for _, address := range []string{"", "a", "a:1", "[::1]", "[::1]:1", ":1", "::1"} {
		report("port/"+address, fasthttp.AddMissingPort(address, false), fasthttp.AddMissingPort(address, true))
	}
	for _, location := range []string{"", "/a:b", "a:b", "A.b-1:/c", "1a:b", "HTTPS:a", "ftp://a", "a/b:c", ":a"} {
		report("location/"+location, fasthttp.HasNonHTTPSchemeWithoutAuthority([]byte(location)))
	}
	for _, number := range []string{"", "0", "12", "-1", "+1", "1.5", "1e3", " 1", "99999999999999999999"} {
		n, err := fasthttp.ParseUint([]byte(number))
		f, floatErr := fasthttp.ParseUfloat([]byte(number))
		report("number/"+number, n, err, f, floatErr)
	}
	for _, path := range []string{"/", "/foo", "/foo/bar", "/foo/bar/"} {
		for n := range 4 {
			var ctx fasthttp.RequestCtx
			ctx.Request.SetRequestURI("http://a.test" + path)
			var paths []string
			for _, rewrite := range []fasthttp.PathRewriteFunc{
				fasthttp.NewPathSlashesStripper(n), fasthttp.NewPathPrefixStripper(3 * n), fasthttp.NewVHostPathRewriter(n),
			} {
				paths = append(paths, string(rewrite(&ctx)))
			}
			report(fmt.Sprint("rewrite", path, "/", n), paths)
		}
	}
}

func probeURI(i int, text string) {
	var u fasthttp.URI
	err := u.Parse(nil, []byte(text))
	report(fmt.Sprint("uri/", i), text, err, u.Scheme(), u.Host(), u.Username(), u.Path(), u.PathOriginal(), u.QueryString(), u.Hash(), u.String())
}

func probeArgs(i int, d dice) {
	var args fasthttp.Args
	query := d.query()
	args.Parse(query)
	args.Set(d.pick("a", "b", "n w"), d.pick("", "1", "é&="))
	args.Del(d.pick("a", "c", "none"))
	report(fmt.Sprint("args/", i), query, args.Len(), args.Peek("a"), args.Has("c"), args.GetUintOrZero("a"), args.String())
}

func probeCookie(i int, d dice) {
	text := d.pick("a=1", "a=", `a="q"`, "a=b=c") + d.text(4, "; Path=/x", "; domain=a.test", "; Secure", "; HTTPONLY",
		"; Max-Age=60", "; SameSite=Lax", "; samesite=strict", "; Expires=Wed, 02 Jan 2030 03:04:05 GMT", "; other=1")
	var c fasthttp.Cookie
	err := c.Parse(text)
	report(fmt.Sprint("cookie/", i), text, err, c.Key(), c.Value(), c.Expire().Format(time.RFC3339), c.String())
}

func probeHeader(i int, d dice) {
	var req fasthttp.RequestHeader
	var resp fasthttp.ResponseHeader
	names := []string{"x-one", "X-ONE", "X-Two", "accept", "content-type", "etag"}
	steps := ""
	for range 6 {
		step := d.pick("set", "add", "del")
		name := d.pick(names...)
		value := d.pick("a", "b, c", "text/html")
		if name == "content-type" && step == "add" {
			step = "set"
		}
		steps += fmt.Sprintf("%s %s %s;", step, name, value)
		for _, h := range []interface {
			Set(name, value string)
			Add(name, value string)
			Del(name string)
		}{&req, &resp} {
			map[string]func(string, string){"set": h.Set, "add": h.Add, "del": func(name, _ string) { h.Del(name) }}[step](name, value)
		}
	}
	var seen []string
	for _, name := range names {
		seen = append(seen, string(bytes.Join(req.PeekAll(name), []byte{'|'})), string(resp.Peek(name)))
	}
	report(fmt.Sprint("header/", i), steps, seen)
}

func probeCodings() {
	content := bytes.Repeat([]byte("tine "), 200)
	for _, c := range []struct {
		name   string
		encode func(dst, src []byte, level int) []byte
		decode func(dst, src []byte, limit int) ([]byte, error)
	}{
		{"gzip", fasthttp.AppendGzipBytesLevel, fasthttp.AppendGunzipBytesWithLimit},
		{"deflate", fasthttp.AppendDeflateBytesLevel, fasthttp.AppendInflateBytesWithLimit},
		{"br", fasthttp.AppendBrotliBytesLevel, fasthttp.AppendUnbrotliBytesWithLimit},
		{"zstd", fasthttp.AppendZstdBytesLevel, fasthttp.AppendUnzstdBytesWithLimit},
	} {
		for _, level := range []int{-2, 1, 4, 99} {
			encoded := c.encode([]byte(">"), content, level)[1:]
			for _, limit := range []int{0, len(content), len(content) - 1} {
				decoded, err := c.decode([]byte(">"), encoded, limit)
				report(fmt.Sprint("coding/", c.name, "/", level, "/", limit), err, err == nil && string(decoded) == ">"+string(content))
			}
		}
		_, err := c.decode(nil, []byte("not an encoding"), 0)
		report("coding/"+c.name+"/damaged", err != nil)
	}
	var encoded, decoded bytes.Buffer
	report("coding/write", must(fasthttp.WriteGzip(&encoded, content)), must(fasthttp.WriteGunzip(&decoded, encoded.Bytes())))
}
