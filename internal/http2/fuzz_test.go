package http2

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	frame "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
)

// Wherever the input is cut, the same requests come of it, and the answer is frames that a client can read.
func FuzzFrames(f *testing.F) {
	seed := bytes.NewBuffer(conversation()[len(frame.ClientPreface):])
	f.Add(bytes.Clone(seed.Bytes()), uint(30))
	w := frame.NewFramer(seed, nil)
	_ = w.WriteSettings(frame.Setting{ID: frame.SettingInitialWindowSize, Val: 2}, frame.Setting{ID: frame.SettingHeaderTableSize})
	_ = w.WriteHeaders(frame.HeadersFrameParam{StreamID: 5, BlockFragment: block(":method", "PUT", ":scheme", "http", ":path", "/", "content-length", "1"), EndHeaders: true})
	_ = w.WriteDataPadded(5, true, []byte("a"), make([]byte, 3))
	_ = w.WriteWindowUpdate(1, 1)
	_ = w.WritePriority(7, frame.PriorityParam{StreamDep: 1})
	_ = w.WritePing(false, [8]byte{})
	_ = w.WriteRSTStream(3, frame.ErrCodeCancel)
	_ = w.WriteGoAway(0, frame.ErrCodeNo, nil)
	f.Add(seed.Bytes(), uint(100))
	f.Fuzz(func(t *testing.T, frames []byte, cut uint) {
		wire := append([]byte(frame.ClientPreface), frames...)
		cut %= uint(len(wire))
		requests, output := play(wire)
		if inTwo, _ := play(wire[:cut], wire[cut:]); inTwo != requests {
			t.Fatalf("cut at %d:\n  cut %q\nwhole %q", cut, inTwo, requests)
		}
		checkOutput(t, output)
	})
}

func checkOutput(t *testing.T, output []byte) {
	r := frame.NewFramer(nil, bytes.NewReader(output))
	r.ReadMetaHeaders = hpack.NewDecoder(tableSize, nil)
	answered, ended := map[uint32]bool{}, map[uint32]bool{}
	for {
		f, err := r.ReadFrame()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			t.Fatalf("the output %q: %v", output, err)
		}
		id, inTurn, ends := f.Header().StreamID, true, false
		switch f := f.(type) {
		case *frame.MetaHeadersFrame:
			inTurn, ends = id%2 == 1 && !answered[id] && !ended[id], f.StreamEnded()
			answered[id] = true
		case *frame.DataFrame:
			inTurn, ends = answered[id] && !ended[id], f.StreamEnded()
		case *frame.RSTStreamFrame:
			ends = true
		}
		if ended[id] = ended[id] || ends; !inTurn {
			t.Fatalf("%v is out of turn in %q", f, output)
		}
	}
}

// No field passes for another, or for a second request, once the head is HTTP/1.1 text.
func FuzzFieldsStayApart(f *testing.F) {
	const start = ":method|POST|:scheme|http|:authority|h|:path|"
	for _, fields := range []string{
		start + "/|content-length|4|cookie|a|x| y |cookie|b|host|H",
		start + "/|x|y\r\ntransfer-encoding: chunked",
		start + "/ HTTP/1.1|x: y|z|content-length|0",
		":method|CONNECT|:authority|h:1|te|trailers",
	} {
		f.Add(fields)
	}
	f.Fuzz(func(t *testing.T, list string) {
		fields := strings.Split(list, "|")
		fields = fields[:len(fields)&^1]
		wire := bytes.NewBufferString(frame.ClientPreface)
		w := frame.NewFramer(wire, nil)
		_ = w.WriteSettings()
		_ = w.WriteHeaders(frame.HeadersFrameParam{StreamID: 1, BlockFragment: block(fields...), EndHeaders: true})
		_ = w.WriteData(1, true, []byte("body"))
		c := NewConn(new(stillHost), testLimits)
		c.Receive(wire.Bytes())
		c.EndInput(true)
		c.Work(func(s *Stream) {
			m := http1.Machine{MaxHeadSize: testLimits.MaxHeadSize}
			event, n, err := m.Next(s.Head)
			if err != nil {
				return
			}
			size, _, _ := s.Read(make([]byte, 16), time.Time{})
			if event != http1.GotHead || n != len(s.Head) || (m.Head.Length != 0 && m.Head.Length != int64(size)) {
				t.Fatalf("%q became %q, with %d bytes of body", fields, s.Head, size)
			}
			checkFieldsWereSent(t, &m.Head, fields)
		})
		c.Finish()
	})
}

func checkFieldsWereSent(t *testing.T, head *fields.Head, fields []string) {
	sent := map[string][]string{}
	for field := range slices.Chunk(fields, 2) {
		sent[field[0]] = append(sent[field[0]], strings.Trim(field[1], " \t"))
	}
	sent["host"] = append(sent["host"], sent[":authority"]...)
	if !slices.Contains(sent[":method"], string(head.Method.Of(head.Bytes))) ||
		!slices.Contains(append(sent[":path"], sent[":authority"]...), string(head.Target.Of(head.Bytes))) {
		t.Fatalf("%q became %q", fields, head.Bytes)
	}
	for _, field := range head.Fields {
		name, value := string(field.Name.Of(head.Bytes)), string(field.Value.Of(head.Bytes))
		if len(sent[name]) == 0 || (name != "cookie" && !slices.Contains(sent[name], value)) {
			t.Fatalf("%q became %q", fields, head.Bytes)
		}
	}
}
