package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"testing"
	"time"
)

// Any input gets one response, and reaches the handler only as a whole request of this version.
func FuzzRequests(f *testing.F) {
	for _, text := range []string{
		`{"version":1,"command":"status"}`, `{"version":1,"command":"profile","pid":7,"profile":"cpu","duration":1}{"version":1}`,
		`{"version":2,"command":"stop"}`, `{"version":1,"command":"stop"`, "GET / HTTP/1.1\r\n\r\n", "",
	} {
		f.Add([]byte(text))
	}
	s := serve(f, newPlaces(f), func(_ context.Context, r Request) (Response, error) {
		return Response{Profile: must(json.Marshal(r))}, nil
	})
	f.Fuzz(func(t *testing.T, text []byte) {
		text = text[:min(len(text), 2*maxRequestBytes)]
		conn := s.send(t, string(text)).(*net.UnixConn)
		_ = conn.CloseWrite() // the server may have answered already
		check(conn.SetDeadline(time.Now().Add(time.Minute)))
		var got Response
		check(json.NewDecoder(conn).Decode(&got))

		var request Request
		var want []byte
		if json.NewDecoder(bytes.NewReader(text[:min(len(text), maxRequestBytes)])).Decode(&request) == nil && request.Version == Version {
			want = must(json.Marshal(request))
		}
		if got.Version != Version || !bytes.Equal(got.Profile, want) || (got.Error == "") != (want != nil) {
			t.Fatalf("%q is handled as %q, with the error %q", text, got.Profile, got.Error)
		}
	})
}
