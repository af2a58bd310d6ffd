package message

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tinehttp/tine/internal/http1"
)

// header is what RequestHeader and ResponseHeader have in common.
type header struct {
	table
	headerState
	protocol linePart
	extra    *headerExtra // nil until first needed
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
	tellsUnframed        bool // see TellUnframed
}

// headerExtra is the storage that most messages never use.
type headerExtra struct {
	trailer      table    // as received
	trailerNames [][]byte // result of trailerNames
	views        [][]byte // result of PeekAll and its like
	rendered     []byte   // result of Header and TrailerHeader
	setCookies   []byte   // result of Peek("Set-Cookie")
	scratch      []byte   // never leaves the package
}

// A linePart is a part of the start line, as received or as set since.
type linePart struct {
	received http1.Span
	set      []byte
}

func (p *linePart) reset() {
	p.received = http1.Span{}
	p.set = p.set[:0]
}

func (p *linePart) assign(s string) {
	p.received = http1.Span{}
	assign(&p.set, s)
}

func (p *linePart) copyTo(dst *linePart) {
	dst.received = p.received
	assign(&dst.set, asString(p.set))
}

func (p *linePart) get(text, otherwise []byte) []byte {
	switch {
	case p.received.End > 0:
		return p.received.Of(text)
	case len(p.set) > 0:
		return slices.Clip(p.set)
	}
	return otherwise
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
	if h.extra != nil && len(h.extra.trailer.fields) > 0 {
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
	if len(e.views)+len(e.trailerNames) > 0 {
		clear(e.views)
		clear(e.trailerNames)
		e.views, e.trailerNames = e.views[:0], e.trailerNames[:0]
	}
	if cap(e.views) > maxKeptFields {
		e.views = nil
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

// A role is how a field differs from the ordinary ones.
type role uint8

const (
	ordinary role = iota
	roleContentType
	roleContentLength
	roleTransferEncoding
	roleConnection
	roleTrailer
	roleDate
	roleServer
	roleHost
	roleUserAgent
	roleCookie
	roleSetCookie
)

var roleNames = [...]string{
	roleContentType:      HeaderContentType,
	roleContentLength:    HeaderContentLength,
	roleTransferEncoding: HeaderTransferEncoding,
	roleConnection:       HeaderConnection,
	roleTrailer:          HeaderTrailer,
	roleDate:             HeaderDate,
	roleServer:           HeaderServer,
	roleHost:             HeaderHost,
	roleUserAgent:        HeaderUserAgent,
	roleCookie:           HeaderCookie,
	roleSetCookie:        HeaderSetCookie,
}

// roleCandidates is indexed by a name's length and first letter, which tell the roles apart.
var roleCandidates = func() (candidates [len(HeaderTransferEncoding) + 1][32]role) {
	for r := ordinary + 1; int(r) < len(roleNames); r++ {
		candidates[len(roleNames[r])][roleNames[r][0]%32] = r
	}
	return candidates
}()

func roleOf(name string) role {
	if name == "" || len(name) >= len(roleCandidates) {
		return ordinary
	}
	if r := roleCandidates[len(name)][name[0]%32]; r != ordinary && equalFold(name, roleNames[r]) {
		return r
	}
	return ordinary
}

// put is Set, or Add if another is true.
func (h *header) put(name, value string, another bool) {
	switch r := roleOf(name); {
	case r == ordinary || h.noSpecialFields:
		h.putOrdinary(name, value, another)
	case r == roleCookie || r == roleSetCookie:
		h.addKnown(roleNames[r], value)
	case r == roleContentLength:
		if length, ok := http1.ParseLength(asBytes(trim(value))); ok {
			h.setLength(intLength(length))
		}
	case r == roleTransferEncoding: // follows from the length alone
	case r == roleDate && h.ignoresDate:
	case r == roleTrailer && another: // without a copy, the value of every Set would escape
		_ = h.AddTrailer(strings.Clone(value)) // forbidden names are left out
	case r == roleTrailer:
		_ = h.SetTrailer(strings.Clone(value))
	case r == roleConnection:
		h.setKnown(HeaderConnection, value)
		h.closes = h.connectionHas("close")
	default:
		h.setKnown(roleNames[r], value)
	}
}

func (h *header) putOrdinary(name, value string, another bool) {
	if name == "" {
		return
	}
	if !isToken(name) {
		cleaned := h.scratch()
		assign(cleaned, name)
		http1.CleanName(*cleaned)
		name = asString(*cleaned)
	}
	i, added := 0, true
	if another {
		i = h.add(name, value)
	} else {
		i, added = h.set(name, value, anyCase)
	}
	if added && !h.keepsSpelling {
		normalizeName(h.name(i))
	}
	if http1.HasControl(h.value(i)) {
		h.disarm(h.value(i))
	}
}

// disarm blanks what could end a line. Other control characters last until the field
// is written, or a value that is malformed would pass a handler's check as a good one.
func (h *header) disarm(value []byte) {
	h.lines = -1
	for i, c := range value {
		if c == '\r' || c == '\n' {
			value[i] = ' '
		}
	}
}

// setKnown sets a field whose name needs no cleaning. An empty value removes it.
func (h *header) setKnown(name, value string) {
	if value == "" {
		h.remove(name, 0, anyCase)
		return
	}
	i, _ := h.set(name, value, anyCase)
	http1.CleanValue(h.value(i))
}

func (h *header) addKnown(name, value string) {
	if value != "" {
		http1.CleanValue(h.value(h.add(name, value)))
	}
}

// setLength makes the framing fields agree with length.
func (h *header) setLength(length int) {
	h.clearLength()
	h.length = length
	switch {
	case h.noSpecialFields:
	case length >= 0:
		var digits [20]byte
		h.add(HeaderContentLength, asString(strconv.AppendInt(digits[:0], int64(length), 10)))
	case length == http1.Chunked:
		h.add(HeaderTransferEncoding, "chunked")
	}
}

func (h *header) clearLength() {
	if h.length = 0; !h.noSpecialFields {
		h.remove(HeaderContentLength, 0, anyCase)
		h.remove(HeaderTransferEncoding, 0, anyCase)
	}
}

func (h *header) setProtocol(protocol string) {
	h.protocol.assign(protocol)
	for i, c := range h.protocol.set {
		if !targetBytes[c] {
			h.protocol.set[i] = '_'
		}
	}
	h.http10 = protocol != "" && protocol != "HTTP/1.1"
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
	for i := 0; i < len(h.fields); i++ { //nolint:intrange // yield may remove fields
		if !yield(h.name(i), h.value(i)) {
			return false
		}
	}
	return true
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
