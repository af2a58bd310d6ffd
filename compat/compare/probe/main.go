// Probe prints what fasthttp's API does, one "name<tab>result" to a line. It is built
// once with fasthttp and once with the drop-in, and talks only to its own servers.
package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"

	"github.com/valyala/fasthttp"
)

// samples is how many seeded inputs each family gets.
const samples = 300

func main() {
	probeValues()
	probeCodings()
	probeServer()
	probeFiles()
	probeClients()
	probeAdaptor()
	probeAdaptedResponses()
	probeServerFields()
	probeErrorTexts()
}

func report(name string, values ...any) {
	parts := make([]string, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case []byte, string, []string:
			parts[i] = fmt.Sprintf("%q", value)
		case error:
			parts[i] = errorName(value)
		default:
			parts[i] = fmt.Sprint(value)
		}
	}
	fmt.Printf("%s\t%s\n", name, strings.Join(parts, " "))
}

// errorName tells which error a program would recognise. Wording is not compared.
func errorName(err error) string {
	for name, known := range map[string]error{
		"Timeout": fasthttp.ErrTimeout, "DialTimeout": fasthttp.ErrDialTimeout, "NoFreeConns": fasthttp.ErrNoFreeConns,
		"BodyTooLarge": fasthttp.ErrBodyTooLarge, "ConnectionClosed": fasthttp.ErrConnectionClosed,
		"TooManyRedirects": fasthttp.ErrTooManyRedirects, "MissingLocation": fasthttp.ErrMissingLocation,
		"RedirectBodyStream": fasthttp.ErrRedirectBodyStream, "DifferentScheme": fasthttp.ErrHostClientRedirectToDifferentScheme,
		"NoAvailableClients": fasthttp.ErrNoAvailableClients, "TLSHandshakeTimeout": fasthttp.ErrTLSHandshakeTimeout,
		"UnexpectedEOF": io.ErrUnexpectedEOF,
	} {
		if errors.Is(err, known) {
			return "Err" + name
		}
	}
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		return "ErrSmallBuffer"
	}
	if _, ok := errors.AsType[*fasthttp.ErrDialWithUpstream](err); ok {
		return "ErrDialWithUpstream"
	}
	return "error"
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func listen() net.Listener { return must(net.Listen("tcp4", "127.0.0.1:0")) }

// dice make the same inputs in both builds.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 1))} }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// text joins up to most of the pieces.
func (d dice) text(most int, pieces ...string) string {
	var b strings.Builder
	for range d.IntN(most + 1) {
		b.WriteString(d.pick(pieces...))
	}
	return b.String()
}

func (d dice) path() string {
	return "/" + d.text(5, "a", "Bc", "/", "x/", "/../", "/./", "%20", "%C3%A9", "+", "~", "e.txt", "@", "=")
}

func (d dice) query() string {
	return d.text(6, "a=1", "&b=", "&c", "&a=x+y", "%26", "&k%5B%5D=%C3%A9", "-", "&z=%zz", "&u=/p?q")
}
