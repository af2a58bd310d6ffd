package message

import "testing"

func TestSwapExchangesRequestHeaders(t *testing.T) {
	a := received(t, "/first?x=1", "X-A: 1")
	b := received(t, "/other/path", "X-B: 2")
	b.Header.SetMethod(MethodPut)
	b.Header.DisableNormalizing()
	wasA, wasB := a.Header.String(), b.Header.String()
	borrowed := a.Header.Peek("X-A")
	a.URI()

	a.Header.Swap(&b.Header)
	a.Header.Swap(&a.Header)
	if a.Header.String() != wasB || b.Header.String() != wasA {
		t.Errorf("got\n%s%s", &a.Header, &b.Header)
	}
	if !a.Header.NormalizingDisabled() || b.Header.NormalizingDisabled() {
		t.Error("the settings stayed")
	}
	if &borrowed[0] != &b.Header.Peek("X-A")[0] {
		t.Error("a value was copied")
	}
	if string(a.URI().Path()) != "/other/path" || string(b.QueryArgs().Peek("x")) != "1" {
		t.Errorf("the URIs are %s and %s", a.URI(), b.URI())
	}
	if n := testing.AllocsPerRun(10, func() { a.Header.Swap(&b.Header) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestSwapExchangesResponseHeaders(t *testing.T) {
	var a, b ResponseHeader
	a.SetStatusCode(StatusTeapot)
	a.SetContentLength(3)
	a.SetConnectionClose()
	b.SetNoDefaultContentType(true)
	b.Set("X-B", "2")

	a.Swap(&b)
	if a.StatusCode() != StatusOK || a.ContentType() != nil || string(a.Peek("X-B")) != "2" || a.ConnectionClose() {
		t.Errorf("got %s", &a)
	}
	if b.StatusCode() != StatusTeapot || b.ContentLength() != 3 || b.Peek("X-B") != nil || !b.ConnectionClose() {
		t.Errorf("got %s", &b)
	}
}
