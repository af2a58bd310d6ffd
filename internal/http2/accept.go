package http2

import (
	frame "golang.org/x/net/http2"
)

// maxQueuedBytes bounds the heads that wait to be served, and the trailers. A few bytes of HPACK can stand for a large one.
const maxQueuedBytes = 4 << 20

var (
	errCompression  = &fault{frame.ErrCodeCompression, "invalid HPACK"}
	errNoMemory     = &fault{frame.ErrCodeEnhanceYourCalm, "too much data is buffered"}
	errBlockTooLong = &fault{frame.ErrCodeEnhanceYourCalm, "header fields are far too large"}
)

func (c *Conn) takeHeaders(f *frame.HeadersFrame) *fault {
	id := f.StreamID
	isHead := id > c.highestID
	switch {
	case id%2 == 0, !isHead && c.streams[id] == nil && !c.isDropped(id):
		return errStreamID
	case f.HasPriority() && f.Priority.StreamDep == id:
		return errSelfDepends
	}
	c.highestID = max(c.highestID, id)
	c.block.begin(id, isHead, f.StreamEnded())
	return c.takeFragment(f.HeaderBlockFragment(), f.HeadersEnded())
}

func (c *Conn) takeFragment(fragment []byte, last bool) *fault {
	b := &c.block
	// A head somewhat over the limit gets a 431, which spares the other streams.
	if b.encoded += frameHeaderSize + len(fragment); b.encoded > 4*c.limits.MaxHeadSize+maxFrameSize {
		return errBlockTooLong
	}
	whole := fragment
	if !last || len(b.gathered) > 0 {
		if !c.gather(fragment) {
			c.host.NoMemory()
			return errNoMemory
		}
		whole = b.gathered
	}
	if !last {
		if len(fragment) < 1<<10 {
			c.patience.spend(idleFrameCost)
		}
		if b.began == 0 {
			b.began = c.host.Now()
		}
		return nil
	}
	valid := b.decode(whole)
	if cap(b.gathered) > 0 {
		b.forgetInput()
		c.recycle(b.gathered)
		b.gathered = nil
	}
	if !valid {
		return errCompression
	}
	b.finish()
	if b.tooLarge {
		c.patience.spend(oversizeCost)
	}
	if b.isHead {
		c.takeHead()
	} else {
		c.takeTrailer()
	}
	b.release()
	return nil
}

func (c *Conn) takeHead() {
	b := &c.block
	switch {
	case c.phase == closing: // the GOAWAY has told the client to send it elsewhere
		c.patience.spend(idleFrameCost)
	case b.malformed || (b.endsStream && b.length > 0):
		c.refuse(b.id, frame.ErrCodeProtocol)
	case len(c.streams) >= MaxStreams && !c.informed: // it knows of no limit yet (RFC 9113 6.5.2)
		c.patience.spend(idleFrameCost)
		c.writeReset(b.id, frame.ErrCodeRefusedStream)
	case len(c.streams) >= MaxStreams || c.queuedBytes >= maxQueuedBytes:
		c.refuse(b.id, frame.ErrCodeRefusedStream)
	default:
		c.enqueueHead()
	}
}

func (c *Conn) enqueueHead() {
	b := &c.block
	s := c.openStream(b.id, cap(b.text))
	if s == nil {
		c.host.NoMemory()
		c.patience.spend(idleFrameCost)
		c.writeReset(b.id, frame.ErrCodeRefusedStream)
		return
	}
	s.Head, b.text = b.text, s.Head[:0]
	s.HasBody, s.requestEnded, s.declared = !b.endsStream, b.endsStream, b.length
	c.queue, c.queuedBytes = append(c.queue, s), c.queuedBytes+len(s.Head)
	c.patience.earn(streamCredit)
}

func (c *Conn) takeTrailer() {
	switch b, s := &c.block, c.streams[c.block.id]; {
	case s == nil:
		c.patience.spend(idleFrameCost)
		c.spare(b.id)
	case s.requestEnded:
		c.refuse(s.id, frame.ErrCodeStreamClosed)
	case b.malformed || !b.endsStream:
		c.refuse(s.id, frame.ErrCodeProtocol)
	case c.queuedBytes >= maxQueuedBytes:
		c.refuse(s.id, frame.ErrCodeEnhanceYourCalm)
	case !s.Memory.ReserveArrived(int64(cap(b.text))):
		s.lostData = true
		s.dropBody()
		s.takeData(nil, 0, true)
	default:
		s.trailer, b.text = b.text, s.trailer[:0]
		c.queuedBytes += len(s.trailer)
		s.takeData(nil, 0, true)
	}
}
