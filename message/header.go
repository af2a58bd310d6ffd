package message

import (
	"math"
	"slices"

	"github.com/tinehttp/tine/internal/http1"
)

// header is what RequestHeader and ResponseHeader have in common.
type header struct {
	table
	headerState
	protocol linePart
	extra    *headerExtra // nil until first needed
	owner    *Request     // once its URI is parsed, which then follows the target and Host
	isNative bool         // it has no quirks even in a program that imports compat
}

type headerState struct {
	length               int // what ContentLength returns
	closes               bool
	http10               bool
	namesAsReceived      bool // they are normalized when first shown
	keepsSpelling        bool
	noDefaultContentType bool
	noSpecialFields      bool
	ignoresDate          bool // see IgnoreDate
	tellsUnframed        bool // see Imitate
	screensCookies       bool // see Imitate; it ends with the screening
}

// headerExtra is the storage that most messages never use.
type headerExtra struct {
	trailer      table    // as received
	trailerNames [][]byte // result of trailerNames
	views        [][]byte // result of PeekAll and its like
	values       [][]byte // result of values
	rendered     []byte   // result of Header and TrailerHeader
	setCookies   []byte   // result of Peek("Set-Cookie")
	scratch      []byte   // never leaves the package
}

// What getters return for parts that were never set.
var (
	defaultMethod      = slices.Clip([]byte(MethodGet))
	defaultProtocol    = slices.Clip([]byte("HTTP/1.1"))
	defaultScheme      = slices.Clip([]byte("http"))
	defaultContentType = slices.Clip([]byte(plainText))
	rootPath           = slices.Clip([]byte("/"))
	connectionName     = slices.Clip([]byte(HeaderConnection))
	contentTypeName    = slices.Clip([]byte(HeaderContentType))
	closeOption        = slices.Clip([]byte("close"))
)

const plainText = "text/plain; charset=utf-8"

func (h *header) more() *headerExtra {
	if h.extra == nil {
		h.extra = new(headerExtra)
	}
	return h.extra
}

// scratch returns an empty buffer in which to put a value together.
func (h *header) scratch() *[]byte {
	buffer := &h.more().scratch
	*buffer = (*buffer)[:0]
	return buffer
}

func (h *header) reset() {
	if h.extra != nil && len(h.extra.trailer.fields) > 0 && h.hasQuirks() {
		// Frameworks drop a trailer by building the header anew, under values they have lent.
		h.text = nil
	}
	h.table.reset()
	h.headerState = headerState{}
	h.protocol.reset()
	if h.extra != nil {
		h.extra.reset()
	}
}

func (e *headerExtra) reset() {
	e.trailer.reset()
	if len(e.views)+len(e.values)+len(e.trailerNames) > 0 {
		clear(e.views)
		clear(e.values)
		clear(e.trailerNames)
		e.views, e.values, e.trailerNames = e.views[:0], e.values[:0], e.trailerNames[:0]
	}
	if max(cap(e.views), cap(e.values)) > maxKeptFields {
		e.views, e.values = nil, nil
	}
	empty(&e.rendered)
	empty(&e.setCookies)
	empty(&e.scratch)
}

// resetKeepingSettings prepares h for reading a head.
func (h *header) resetKeepingSettings() {
	was := h.headerState
	h.reset()
	h.keepsSpelling, h.noDefaultContentType, h.noSpecialFields = was.keepsSpelling, was.noDefaultContentType, was.noSpecialFields
}

func (h *header) load(head *http1.Head) {
	h.table.load(head.Bytes, head.Fields)
	h.protocol.received = head.Version
	h.length, h.closes, h.http10 = intLength(head.Length), head.Close, !head.HTTP11
	h.namesAsReceived = !h.keepsSpelling
}

// intLength treats a length that an int cannot hold as unknown.
func intLength(length int64) int {
	if length > math.MaxInt {
		return http1.Chunked
	}
	return int(length)
}

func (h *header) copyTo(dst *header) {
	h.table.copyTo(&dst.table)
	dst.headerState = h.headerState
	h.protocol.copyTo(&dst.protocol)
	if h.extra != nil || dst.extra != nil {
		h.more().trailer.copyTo(&dst.more().trailer)
	}
}

// listHas reports whether any field of this name lists token.
func (h *header) listHas(name, token string) bool {
	for i := h.index(name, 0, anyCase); i >= 0; i = h.index(name, i+1, anyCase) {
		if http1.ListHas(h.value(i), token) {
			return true
		}
	}
	return false
}

func (h *header) connectionHas(option string) bool { return h.listHas(HeaderConnection, option) }

// impliesClose reports whether h closes the connection without a field that says so.
func (h *header) impliesClose() bool { return h.closes && !h.connectionHas("close") }

// normalizeName writes a token in the form Content-Type.
func normalizeName(name []byte) {
	initial := true
	for i, c := range name {
		if initial && c-'a' <= 'z'-'a' || !initial && c-'A' <= 'Z'-'A' {
			name[i] = c ^ 0x20
		}
		initial = c == '-'
	}
}

func (h *header) normalizeReceivedNames() {
	if h.namesAsReceived {
		h.namesAsReceived = false
		for i := range h.fields {
			if h.fields[i].Name.End <= h.received {
				normalizeName(h.name(i))
			}
		}
	}
}

// eachStored yields the stored fields, and reports whether it reached the end.
func (h *header) eachStored(yield func(name, value []byte) bool) bool {
	h.normalizeReceivedNames()
	return h.table.each(yield)
}

// each yields the fields as callers see them.
func (h *header) each(yield func(name, value []byte) bool) {
	h.joinCookies()
	if h.eachStored(yield) && h.impliesClose() {
		yield(connectionName, closeOption)
	}
}

// keepViews makes views the latest result of PeekAll and its like.
func (h *header) keepViews(views [][]byte) [][]byte {
	h.extra.views = views
	return slices.Clip(views)
}

// render keeps what appendTo produces, for Header and TrailerHeader.
func (h *header) render(appendTo func([]byte) []byte) []byte {
	extra := h.more()
	extra.rendered = appendTo(extra.rendered[:0])
	return slices.Clip(extra.rendered)
}
