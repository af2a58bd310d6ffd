package codec

import (
	"bytes"
	"testing"
)

func TestNegotiate(t *testing.T) {
	offered := []Coding{Zstd, Brotli, Gzip}
	for field, want := range map[string]Coding{
		"":                              "",
		"gzip, deflate, br, zstd":       Zstd,
		"br;q=1, gzip;q=0.8":            Brotli,
		"br;q=0.799, gzip;q=0.8":        Gzip,
		" GZip ; Q = .5 ,, br;q=0.":     Gzip,
		"gzip;q=0":                      "",
		"gzip;q=0.000, deflate":         "",
		"gzip;q=0.001":                  Gzip,
		"gzip;q=high":                   "",
		"gzip;x=y;q=0":                  "",
		"gzip;q=0.5;x=y":                Gzip,
		"gzip;q=-1":                     "",
		"gzip;q=9, br":                  Brotli,
		"x-gzip":                        Gzip,
		"gzipped, brotli":               "",
		"no br, a;gzip, br x, ungzip":   "",
		"abr,\tBR\t,gzip":               Brotli,
		"*":                             Zstd,
		"*;q=0":                         "",
		"zstd;q=0, br;q=0, *;q=0.1":     Gzip,
		"*;q=0, br":                     Brotli,
		"identity":                      "",
		"identity, gzip":                Gzip,
		"identity;q=0.9, gzip;q=0.5":    "",
		"identity;q=0, gzip;q=0.5":      Gzip,
		"zstd;q=0.1\nbr;q=0.2\ndeflate": Brotli, // three lines
	} {
		var got Coding
		if i := Negotiate(bytes.Split([]byte(field), []byte("\n")), offered); i >= 0 {
			got = offered[i]
		}
		if got != want {
			t.Errorf("%q chooses %q, want %q", field, got, want)
		}
	}
}
