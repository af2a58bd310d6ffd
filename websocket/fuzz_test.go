package websocket

import (
	"slices"
	"strings"
	"testing"
)

// However the client's bytes are cut into reads, the watcher ends in the same place.
func FuzzFramesCutAnywhere(f *testing.F) {
	const mask = "\x00\x00\x00\x00"
	f.Add([]byte("\x01\x81"+mask+"a\x89\x80"+mask+"\x80\xfe\x00\x02"+mask+"bc\x88\x83"+mask+"\x03\xe8x"), uint8(0))
	f.Add([]byte("\x82\xff\x00\x00\x00\x00\x00\x00\x00\x01"+mask+"a\x88\x83"+mask+"\x03\xe8\xffmore"), uint8(4))
	f.Fuzz(func(t *testing.T, input []byte, size uint8) {
		var whole, cut frameWatcher
		want := whole.check(input)
		got := 0
		for part := range slices.Chunk(input, int(size)+1) {
			good := cut.check(part)
			got += good
			if good < len(part) {
				break
			}
		}
		if got != want || cut.skip != whole.skip || cut.idle() != whole.idle() || cut.sawClose != whole.sawClose {
			t.Errorf("in parts: %d good bytes and %+v; whole: %d and %+v", got, cut, want, whole)
		}
		if longestClose := 2 + maskSize + 125; len(whole.frame) >= longestClose {
			t.Errorf("the watcher holds %d bytes", len(whole.frame))
		}
	})
}

// Nothing of a client's own wording reaches the library.
func FuzzDeflateOffers(f *testing.F) {
	f.Add("permessage-deflate; client_max_window_bits")
	f.Add(`x, permessage-deflate; server_max_window_bits=9, permessage-deflate ;server_no_context_takeover; server_max_window_bits="15"`)
	const server, client = "; server_no_context_takeover", "; client_no_context_takeover"
	known := []string{"", deflate, deflate + server, deflate + client, deflate + server + client, deflate + client + server}
	f.Fuzz(func(t *testing.T, text string) {
		offer, namesWindow := chooseDeflate([]string{text})
		if !slices.Contains(known, offer) || (namesWindow && (offer == "" || !strings.Contains(text, "server_max_window_bits"))) {
			t.Errorf("got %q, %v", offer, namesWindow)
		}
	})
}
