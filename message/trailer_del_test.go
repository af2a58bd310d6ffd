package message

import (
	"bufio"
	"strings"
	"testing"
)

func TestDelReachesAReceivedTrailer(t *testing.T) {
	var req Request
	must(t, req.Read(bufio.NewReader(strings.NewReader(
		"POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-User: admin\r\nX-Sum: 1\r\n\r\n"))))
	req.Header.Del("x-user")
	wantText(t, "trailer", string(req.Header.TrailerHeader()), "X-Sum: 1\r\n\r\n")
}
