package main

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"strings"
	"testing"
)

func TestACompressedAnswerIsDecodedAndCompared(t *testing.T) {
	gzipped := func(text string) string {
		var out strings.Builder
		w := gzip.NewWriter(&out)
		_, _ = io.WriteString(w, text) // a Builder never fails
		w.Close()
		return out.String()
	}
	want := orders.wantBody
	if !json.Valid([]byte(want)) || len(want)>>10 != 20 {
		t.Errorf("the orders are %d bytes, %.100q; want 20 KiB of JSON", len(want), want)
	}
	if err := orders.compare(answer{orders.wantType, "gzip", gzipped(want)}); err != nil {
		t.Error(err)
	}
	for name, got := range map[string]answer{
		"not compressed": {orders.wantType, "", want},
		"another coding": {orders.wantType, "br", gzipped(want)},
		"another text":   {orders.wantType, "gzip", gzipped(want[1:])},
		"another type":   {"text/plain", "gzip", gzipped(want)},
	} {
		if orders.compare(got) == nil {
			t.Errorf("accepted an answer that is wrong: %s", name)
		}
	}
}
