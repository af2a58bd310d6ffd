package http1

import "testing"

func TestOnlyAnyHostExcusesAMalformedHost(t *testing.T) {
	for head, want := range map[string]struct{ lax, anyHost bool }{
		"GET / HTTP/1.1\r\nHost: café.test":            {true, true},
		"GET / HTTP/1.1\r\nHost: café.test/x":          {false, true},
		"GET / HTTP/1.1\r\nHost: a:b:c":                {false, true},
		"CONNECT a.test HTTP/1.1\r\nHost: a.test":      {false, true},
		"GET http://u@a.test/ HTTP/1.1\r\nHost: a":     {false, true},
		"GET / HTTP/1.1":                               {true, false},
		"GET / HTTP/1.1\r\nHost: café.test\r\nHost: a": {false, false},
	} {
		accepts := func(m Machine) bool {
			_, _, err := m.Next([]byte(head + "\r\n\r\n"))
			return err == nil
		}
		if accepts(Machine{}) || accepts(Machine{Lax: true}) != want.lax || accepts(Machine{AnyHost: true}) != want.anyHost {
			t.Errorf("%q is not accepted as %+v says", head, want)
		}
	}
}
