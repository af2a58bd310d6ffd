package nethttp

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/fields"
)

// This file turns the fields of a tine response into an http.Header.

// appendFields appends the fields that head has on the wire, each with one value. They share
// no memory with head. The Date and the framing of a body without a length are left to net/http.
func appendFields(list []headerField, head *fields.Response, framing *fields.Framing) []headerField {
	var layout fields.Layout
	head.Layout(framing, &layout)
	const mostAdded = 3
	values := make([]string, 0, len(head.Fields)+mostAdded)
	add := func(name, value string) {
		values = append(values, value)
		n := len(values)
		list = append(list, headerField{name, values[n-1 : n : n]})
	}

	text := string(head.Text)
	for i, field := range head.Fields {
		name := text[field.Name.Start:field.Name.End]
		switch {
		case layout.Verbatim:
			add(http.CanonicalHeaderKey(name), text[field.Value.Start:field.Value.End])
		case head.Sends(i, &layout):
			add(http.CanonicalHeaderKey(name), cleanValue(head.Value(i)))
		}
	}
	if layout.AddsServer {
		add(tine.HeaderServer, cleanValue([]byte(framing.Server)))
	}
	if layout.AddsContentType {
		add(tine.HeaderContentType, fields.DefaultContentType)
	}
	if framing.Length >= 0 {
		add(tine.HeaderContentLength, strconv.FormatInt(framing.Length, 10))
	}
	return list
}

// cleanValue returns a copy of value with spaces in place of control characters.
func cleanValue(value []byte) string {
	if fields.HasControl(value) {
		value = bytes.Clone(value)
		fields.CleanValue(value)
	}
	return string(value)
}

// copyFields replaces what middleware has set under the same names, except in the lists
// that both add to.
func copyFields(header http.Header, list []headerField) {
	if len(header) > 0 {
		for _, f := range list {
			if !isSharedList(f.name) {
				delete(header, f.name)
			}
		}
	}
	var seen nameFilter
	for _, f := range list {
		if (seen.mayHave(f.name) || isSharedList(f.name)) && header[f.name] != nil {
			header[f.name] = append(header[f.name], f.values...)
		} else {
			header[f.name] = f.values
		}
		seen.add(f.name)
	}
}

func isSharedList(name string) bool { return name == tine.HeaderSetCookie || name == tine.HeaderVary }

// copyTrailer adds the trailer of head to a header that has been sent.
func copyTrailer(header http.Header, head *fields.Response, announced []string) {
	for _, name := range announced {
		delete(header, name) // a field of that name has left with the head
	}
	head.Header().EachSentInTrailer(func(rawName, value []byte) {
		name := http.CanonicalHeaderKey(string(rawName))
		if !slices.Contains(announced, name) {
			name = http.TrailerPrefix + name
		}
		header[name] = append(header[name], cleanValue(value))
	})
}
