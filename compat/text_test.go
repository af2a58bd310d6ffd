package fasthttp_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/valyala/fasthttp"
)

func TestTextHelpers(t *testing.T) {
	parsed := func(value any, err error) string { return fmt.Sprint(value, err == nil) }
	params := func(header string) (all string) {
		fasthttp.VisitHeaderParams([]byte(header), func(key, value []byte) bool {
			all += fmt.Sprintf("[%s=%s]", key, value)
			return string(key) != "stop"
		})
		return all
	}
	inPlace := []byte("a%20b+c%zz")
	stream := fasthttp.NewStreamReader(func(w *bufio.Writer) { fmt.Fprint(w, "streamed") })
	defer stream.Close()
	streamed, _ := io.ReadAll(stream)
	for i, c := range [][2]string{
		{parsed(fasthttp.ParseUint([]byte("042"))), "42 true"},
		{parsed(fasthttp.ParseUint([]byte("+1"))), "-1 false"},
		{parsed(fasthttp.ParseUint([]byte("9223372036854775808"))), "-1 false"},
		{parsed(fasthttp.ParseUfloat([]byte("0.5"))), "0.5 true"},
		{parsed(fasthttp.ParseUfloat([]byte("-1"))), "-1 false"},
		{parsed(fasthttp.ParseUfloat([]byte("NaN"))), "-1 false"},
		{parsed(fasthttp.ParseIPv4(nil, []byte("10.0.0.255"))), "10.0.0.255 true"},
		{parsed(fasthttp.ParseIPv4(nil, []byte("10.0.0.256"))), "<nil> false"},
		{parsed(fasthttp.ParseIPv4(nil, []byte("1.2.3.4.5"))), "<nil> false"},
		{string(fasthttp.AppendIPv4(fasthttp.AppendUint(nil, 7), net.IPv4(1, 2, 3, 4))), "71.2.3.4"},
		{string(fasthttp.AppendHTMLEscape([]byte("<"), `<a b="'">&`)), "<&lt;a b=&#34;&#39;&#34;&gt;&amp;"},
		{string(fasthttp.AppendQuotedArg([]byte("&"), []byte("a b&é"))), "&a+b%26%C3%A9"},
		{string(fasthttp.AppendUnquotedArg(inPlace[:0], inPlace)), "a b c%zz"},
		{string(fasthttp.AppendNormalizedHeaderKey([]byte("x"), "coNTENT-TYPe")), "xContent-Type"},
		{params(`text/plain;a=1; b="x;y"; stop=1; c=2`), "[a=1][b=x;y][stop=1]"},
		{params(`t; a=1; b=; c=2`), "[a=1]"},
		{params(`t; a="open`), ""},
		{string(streamed), "streamed"},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d: got %q, want %q", i, c[0], c[1])
		}
	}
}

func TestParseQvalue(t *testing.T) {
	for text, want := range map[string]float64{
		"0": 0, "0.": 0, "0.8": 0.8, "0.125": 0.125, "1": 1, "1.": 1, "1.000": 1, ".2": 0.2, ".001": 0.001,
		"": -1, ".": -1, "1.5": -1, "1.0000": -1, "0.1234": -1, "+0.5": -1, "1_000": -1, "1e-1": -1,
		"2": -1, "00": -1, "0.1e1": -1, "0. 5": -1, "0..": -1, "1.010": -1,
	} {
		if got, err := fasthttp.ParseQvalue([]byte(text)); got != want || (err != nil) != (want < 0) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}
