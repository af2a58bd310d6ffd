package fasthttpadaptor_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
)

func TestARequestSurvivesBothConversions(t *testing.T) {
	r := httptest.NewRequest(http.MethodPut, "https://u:p@a.test/b%2Fc?d", strings.NewReader("body"))
	r.Header = http.Header{"X-One": {"1", "2"}, "Content-Length": {"99"}, "Host": {"b.test"}}
	r.Trailer = http.Header{"X-Sum": {"3"}}
	var ctx fasthttp.RequestCtx
	fasthttpadaptor.ConvertNetHTTPRequestToFastHTTPRequest(r, &ctx.Request)
	if got := ctx.URI().String(); got != "https://a.test/b%2Fc?d" {
		t.Errorf("the URL is %s", got)
	}
	var back http.Request
	if err := fasthttpadaptor.ConvertRequest(&ctx, &back, true); err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(back.Body)
	user, password, _ := back.BasicAuth()
	got := strings.Join(append(back.Header["X-One"], back.Method, back.Host, back.RequestURI, user, password, string(body), back.Trailer.Get("X-Sum")), " ")
	if want := "1 2 PUT a.test /b%2Fc?d u p body 3"; got != want || back.ContentLength != 4 {
		t.Errorf("got %q and %d bytes, want %q", got, back.ContentLength, want)
	}
}
