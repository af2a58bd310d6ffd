//go:build unix

package worker

import (
	"bytes"
	"encoding/json"
	"testing"
)

// Each line is one message, up to the first that is malformed, and survives being sent on.
func FuzzControlMessages(f *testing.F) {
	f.Add([]byte(`{"kind":"tine-assign","version":1,"restore":["A=b"],"addresses":[{"network":"tcp","addr":":80","socket":1}]}` + "\n"))
	f.Add([]byte(`{"kind":"adopt","files":9}` + "\n" + `{"kind":"answer","id":4,"data":"AA==","error":"a\nb","files":-1}` + "\n{"))
	f.Add([]byte("null\n{\"id\":-1}\n{}\n"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		wire = wire[:min(len(wire), 1<<10)] // what a socket is sure to take unread
		from, to := pair(t)
		if _, err := from.socket.Write(wire); err != nil {
			t.Fatal(err)
		}
		from.CloseWrite()
		for line := range bytes.Lines(append(wire[:len(wire):len(wire)], " unfinished"...)) {
			var want frame
			valid := bytes.HasSuffix(line, []byte("\n")) && json.Unmarshal(line, &want) == nil
			got, err := to.Receive()
			if valid != (err == nil) || len(got.Files) > 0 {
				t.Fatalf("%q gives %+v, %v", line, got, err)
			}
			if !valid {
				return
			}
			if err := to.Send(got); err != nil {
				t.Fatal(err)
			}
			back, err := from.Receive()
			sent, _ := json.Marshal(want.Message)
			if returned, _ := json.Marshal(back); err != nil || !bytes.Equal(returned, sent) {
				t.Fatalf("%q comes back as %s, %v", line, returned, err)
			}
		}
	})
}
