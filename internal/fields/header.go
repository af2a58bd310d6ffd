package fields

// A Header is what a request's or a response's header stores, and an encoder reads.
// The zero value is empty.
type Header struct {
	Table
	Flags
	Status int      // of a response; zero means 200
	Reason LinePart // of a response
	// Trailer is nil until a trailer is first received or announced.
	Trailer *Trailer
}

// Flags say how a Header is shown and sent.
type Flags struct {
	Closes               bool // the connection ends after this message
	NamesAsReceived      bool // received names are normalized when they are first shown
	KeepsSpelling        bool // no name is normalized
	NoDefaultContentType bool
}

// Reset empties h. It keeps its storage, unless an unusual message has inflated that.
func (h *Header) Reset() {
	h.Clear()
	h.Table.Reset()
	if h.Trailer != nil {
		h.Trailer.reset()
	}
}

// Clear is Reset for a header that has no Trailer and is not inflated.
func (h *Header) Clear() {
	h.Table.Clear()
	h.Flags = Flags{}
	h.Status = 0
	h.Reason.Reset()
}

// CopyTo makes dst a copy of h that shares no memory with it.
func (h *Header) CopyTo(dst *Header) {
	h.Table.CopyTo(&dst.Table)
	dst.Flags = h.Flags
	dst.Status = h.Status
	h.Reason.CopyTo(&dst.Reason)
	if h.Trailer != nil || dst.Trailer != nil {
		h.trailer().Received.CopyTo(&dst.trailer().Received)
	}
}

// NormalizeReceivedNames gives the received names the form Content-Type, unless they
// have it or keep their spelling.
func (h *Header) NormalizeReceivedNames() {
	if !h.NamesAsReceived {
		return
	}
	h.NamesAsReceived = false
	for i := range h.Fields {
		if h.Fields[i].Name.End <= h.Received {
			NormalizeName(h.Name(i))
		}
	}
}
