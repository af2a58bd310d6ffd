package http2

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	xnet "golang.org/x/net/http2"
)

func TestAppendedFramesAreThoseOfAnotherImplementation(t *testing.T) {
	const id = 0x01020305
	got := AppendData(nil, id, []byte("body"), true)
	got = AppendData(got, 1, make([]byte, MaxFrameSize), false)
	got = AppendReset(got, id, CodeCancel)
	got = AppendWindowUpdate(got, 0, MaxWindow)
	got = AppendSettings(got, Setting{SettingMaxConcurrentStreams, 250}, Setting{SettingMaxHeaderListSize, 1 << 17})
	got = AppendSettingsAck(got)
	got = AppendPing(got, FlagAck, [8]byte{1, 2, 3})
	got = AppendGoAway(got, MaxStreamID, CodeEnhanceYourCalm, "why")

	var want bytes.Buffer
	w := xnet.NewFramer(&want, nil)
	err := errors.Join(
		w.WriteData(id, true, []byte("body")),
		w.WriteData(1, false, make([]byte, MaxFrameSize)),
		w.WriteRSTStream(id, xnet.ErrCodeCancel),
		w.WriteWindowUpdate(0, MaxWindow),
		w.WriteSettings(xnet.Setting{ID: xnet.SettingMaxConcurrentStreams, Val: 250}, xnet.Setting{ID: xnet.SettingMaxHeaderListSize, Val: 1 << 17}),
		w.WriteSettingsAck(),
		w.WritePing(true, [8]byte{1, 2, 3}),
		w.WriteGoAway(MaxStreamID, xnet.ErrCodeEnhanceYourCalm, []byte("why")),
	)
	if err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("the frames differ; error: %v", err)
	}
}

func TestLongBlockIsSplitIntoContinuations(t *testing.T) {
	for _, size := range []int{0, MaxFrameSize, MaxFrameSize + 1, 2 * MaxFrameSize, 3*MaxFrameSize + 7} {
		block := make([]byte, size)
		for i := range block {
			block[i] = byte(i % 251)
		}
		wire := slices.Concat([]byte("before"), make([]byte, FrameHeaderSize), block)
		wire = frameBlock(wire, len("before"), 3, true)[len("before"):]

		r := xnet.NewFramer(nil, bytes.NewReader(wire))
		r.SetMaxReadFrameSize(MaxFrameSize)
		var got []byte
		for ended := false; !ended; {
			f, err := r.ReadFrame()
			if err != nil {
				t.Fatalf("%d bytes: %v", size, err)
			}
			fragment := f.(interface {
				HeaderBlockFragment() []byte
				HeadersEnded() bool
			})
			got, ended = append(got, fragment.HeaderBlockFragment()...), fragment.HeadersEnded()
		}
		if _, err := r.ReadFrame(); !errors.Is(err, io.EOF) || !bytes.Equal(got, block) {
			t.Errorf("%d bytes came back as %d, and then %v", size, len(got), err)
		}
	}
}

// A frame is valid, and has the same content, if and only if x/net says so.
func FuzzFrame(f *testing.F) {
	for kind := range uint8(FrameContinuation + 2) {
		for _, flags := range []uint8{0, 0x01, 0x08, 0x2d} {
			for _, size := range []int{0, 1, 4, 5, 6, 8, 12} {
				f.Add(kind, flags, uint32(0), bytes.Repeat([]byte{0, 2, 0}, 4)[:size])
				f.Add(kind, flags, uint32(1<<31|1), bytes.Repeat([]byte{1}, size))
			}
		}
	}
	f.Fuzz(func(t *testing.T, kind, flags uint8, streamID uint32, payload []byte) {
		wire := append(appendFrameHeader(nil, len(payload), FrameType(kind), Flags(flags), streamID), payload...)
		if FrameSize(wire) != len(wire) {
			t.Fatalf("the size of %x is %d", wire, FrameSize(wire))
		}
		var ours Frame
		valid := ours.Parse(wire) == nil && hasValidValues(&ours)
		if ours.Type == FramePushPromise || ours.Type > FrameContinuation { // these are not looked into
			return
		}
		r := xnet.NewFramer(nil, bytes.NewReader(wire))
		r.AllowIllegalReads = true // a CONTINUATION may come first
		theirs, err := r.ReadFrame()
		content, theyAccept := contentOf(theirs)
		if valid != (err == nil && theyAccept) {
			t.Fatalf("%x: valid is %v, and x/net says %v", wire, valid, err)
		}
		if valid && (ours.StreamID != theirs.Header().StreamID || (content != nil && !bytes.Equal(content, ours.Payload))) {
			t.Fatalf("%x: got %+v, want %v", wire, ours, theirs)
		}
	})
}

func hasValidValues(f *Frame) bool {
	if f.Type == FrameSettings {
		return !slices.ContainsFunc(slices.Collect(f.Settings()), func(s Setting) bool { return s.Check() != nil })
	}
	return f.Type != FrameWindowUpdate || f.Increment() > 0
}

// contentOf adds the checks that x/net leaves to its callers.
func contentOf(f xnet.Frame) (content []byte, valid bool) {
	switch f := f.(type) {
	case *xnet.DataFrame:
		return f.Data(), true
	case *xnet.HeadersFrame:
		return f.HeaderBlockFragment(), !f.HasPriority() || f.Priority.StreamDep != f.StreamID
	case *xnet.PriorityFrame:
		return nil, f.StreamDep != f.StreamID
	case *xnet.SettingsFrame:
		return nil, f.ForeachSetting(xnet.Setting.Valid) == nil
	}
	return nil, true
}
