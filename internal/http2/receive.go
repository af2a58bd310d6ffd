package http2

import (
	"errors"
	"slices"

	frame "golang.org/x/net/http2"
)

// A fault is a connection error. Its reason goes to the client in the GOAWAY.
type fault struct {
	code   frame.ErrCode
	reason string
}

var (
	errPreface      = &fault{frame.ErrCodeProtocol, "invalid connection preface"}
	errFrameSize    = &fault{frame.ErrCodeFrameSize, "frame is larger than 16,384 bytes"}
	errFrame        = &fault{frame.ErrCodeProtocol, "malformed frame"}
	errIdleStream   = &fault{frame.ErrCodeProtocol, "frame for a stream that was never opened"}
	errStreamID     = &fault{frame.ErrCodeProtocol, "stream identifier is even, or not higher than the last"}
	errSelfDepends  = &fault{frame.ErrCodeProtocol, "stream depends on itself"}
	errPush         = &fault{frame.ErrCodeProtocol, "a client cannot push"}
	errWindowTooBig = &fault{frame.ErrCodeFlowControl, "flow-control window is too large"}
)

// Receive takes the next input. It keeps no reference to it.
func (c *Conn) Receive(in []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.patience.recover(c.host.Now())
	for len(in) > 0 && c.stage != inputEnded {
		var f *fault
		if in, f = c.receiveUnit(in); f == nil && (c.patience.exhausted() || c.hasTooManyControls()) {
			f = errFlood
		}
		if f != nil {
			c.fail(f)
		}
	}
	if c.stage == inFrames && c.block.began == 0 && len(c.partial) > 3 && frame.FrameType(c.partial[3]) == frame.FrameHeaders {
		c.block.began = c.host.Now()
	}
	c.summonIfNeeded()
}

// receiveUnit takes the preface or one frame, or as much of it as there is.
func (c *Conn) receiveUnit(in []byte) (rest []byte, _ *fault) {
	if len(c.partial) == 0 {
		if size := c.unitSize(in); size <= min(len(in), frameHeaderSize+maxFrameSize) {
			return in[size:], c.takeUnit(in[:size])
		}
	}
	n := min(c.unitSize(c.partial)-len(c.partial), len(in))
	c.partial = c.appendCharged(c.partial, in[:n])
	switch size := c.unitSize(c.partial); {
	case size > frameHeaderSize+maxFrameSize:
		return nil, errFrameSize
	case size > len(c.partial):
		return in[n:], nil
	}
	whole := c.partial
	c.partial = nil
	defer c.recycle(whole)
	return in[n:], c.takeUnit(whole)
}

// unitSize returns the size of what begins with start, as far as that shows it.
func (c *Conn) unitSize(start []byte) int {
	switch {
	case c.stage == beforePreface:
		return len(frame.ClientPreface)
	case len(start) < frameHeaderSize:
		return frameHeaderSize
	}
	return frameHeaderSize + int(start[0])<<16 + int(start[1])<<8 + int(start[2])
}

func (c *Conn) takeUnit(unit []byte) *fault {
	if c.stage == beforePreface {
		if c.stage = beforeSettings; string(unit) != frame.ClientPreface {
			return errPreface
		}
		return nil
	}
	c.source.Reset(unit)
	f, err := c.framer.ReadFrame()
	c.source.Reset(nil)
	if err != nil {
		return c.takeMalformed(frame.FrameType(unit[3]), err)
	}
	if c.stage == beforeSettings {
		if settings, ok := f.(*frame.SettingsFrame); !ok || settings.IsAck() {
			return errPreface
		}
		c.stage, c.block.began = inFrames, 0
	}
	return c.takeFrame(f)
}

func (c *Conn) takeMalformed(kind frame.FrameType, err error) *fault {
	if code, ok := errors.AsType[frame.ConnectionError](err); ok {
		return &fault{frame.ErrCode(code), errFrame.reason}
	}
	// To skip a block of fields would put the two HPACK tables out of step.
	if e, ok := errors.AsType[frame.StreamError](err); ok && kind != frame.FrameHeaders && !c.isIdle(e.StreamID) {
		c.refuse(e.StreamID, e.Code)
		return nil
	}
	return errFrame
}

func (c *Conn) takeFrame(f frame.Frame) *fault {
	switch f := f.(type) {
	case *frame.HeadersFrame:
		return c.takeHeaders(f)
	case *frame.ContinuationFrame:
		return c.takeFragment(f.HeaderBlockFragment(), f.HeadersEnded())
	case *frame.DataFrame:
		return c.takeData(f)
	case *frame.WindowUpdateFrame:
		return c.takeWindowUpdate(f.StreamID, int64(f.Increment))
	case *frame.RSTStreamFrame:
		return c.takeReset(f.StreamID)
	case *frame.SettingsFrame:
		return c.takeSettings(f)
	case *frame.PingFrame:
		c.takePing(f)
	case *frame.PushPromiseFrame:
		return errPush
	case *frame.PriorityFrame:
		if f.StreamDep == f.StreamID {
			return errSelfDepends
		}
	}
	c.patience.spend(idleFrameCost)
	return nil
}

func (c *Conn) isIdle(id uint32) bool { return id > c.highestID || id%2 == 0 }

// isDropped reports whether the client may not know yet that a stream is closed.
func (c *Conn) isDropped(id uint32) bool {
	return (c.phase == closing && id > c.lastID) || slices.Contains(c.dropped, id)
}

func (c *Conn) takeData(f *frame.DataFrame) *fault {
	if c.unacked += int(f.Length); c.unacked >= connWindow/2 {
		c.writeWindowUpdate(0, c.unacked)
		c.unacked = 0
	}
	s := c.streams[f.StreamID]
	if len(f.Data()) == 0 && (s == nil || !f.StreamEnded()) {
		c.patience.spend(idleFrameCost)
	}
	switch {
	case c.isIdle(f.StreamID):
		return errIdleStream
	case s == nil && c.isDropped(f.StreamID):
		if f.StreamEnded() {
			c.spare(f.StreamID)
		}
	case s == nil || s.requestEnded:
		c.refuse(f.StreamID, frame.ErrCodeStreamClosed)
	case int(f.Length) > s.allowed:
		c.refuse(s.id, frame.ErrCodeFlowControl)
	default:
		s.takeData(f.Data(), int(f.Length), f.StreamEnded())
	}
	return nil
}

func (c *Conn) takeWindowUpdate(id uint32, increment int64) *fault {
	c.patience.windowUpdated(increment)
	switch s := c.streams[id]; {
	case id == 0:
		if c.window += increment; c.window > maxWindow {
			return errWindowTooBig
		}
	case c.isIdle(id):
		return errIdleStream
	case s != nil:
		if s.window += increment; s.window > maxWindow {
			c.refuse(id, frame.ErrCodeFlowControl)
		}
	}
	c.dealTurns()
	return nil
}

func (c *Conn) takeReset(id uint32) *fault {
	switch s := c.streams[id]; {
	case c.isIdle(id):
		return errIdleStream
	case s == nil:
		c.patience.spend(idleFrameCost)
		c.spare(id)
	default:
		if !s.answered && c.host.Now()-s.opened < rapidReset {
			c.patience.spend(resetCost)
		}
		s.abort()
	}
	return nil
}

func (c *Conn) takeSettings(f *frame.SettingsFrame) *fault {
	if c.patience.spend(idleFrameCost * (1 + f.NumSettings())); f.IsAck() {
		c.informed = true
		return nil
	}
	before := c.streamWindow
	for i := range f.NumSettings() {
		setting := f.Setting(i)
		if code, invalid := errors.AsType[frame.ConnectionError](setting.Valid()); invalid {
			return &fault{frame.ErrCode(code), "invalid value for " + setting.ID.String()}
		}
		switch setting.ID {
		case frame.SettingInitialWindowSize:
			c.streamWindow = int64(setting.Val)
		case frame.SettingHeaderTableSize:
			c.encoder.hpack.SetMaxDynamicTableSize(setting.Val)
		default: // we never push, and send no frame over the least maximum
		}
	}
	for _, s := range c.streams {
		if s.window += c.streamWindow - before; s.window > maxWindow {
			return errWindowTooBig
		}
	}
	c.controls++
	_ = c.framer.WriteSettingsAck()
	c.dealTurns()
	return nil
}

func (c *Conn) takePing(f *frame.PingFrame) {
	switch {
	case !f.IsAck():
		c.controls++
		_ = c.framer.WritePing(true, f.Data)
	case f.Data == partingPing && c.phase == warned:
		c.closeToNewStreams()
	case f.Data == decliningPing:
		c.resetDeclined()
	}
}

func (c *Conn) writeWindowUpdate(id uint32, increment int) {
	c.controls++
	_ = c.framer.WriteWindowUpdate(id, uint32(increment))
}

// refuse resets a stream for a fault of the client's.
func (c *Conn) refuse(id uint32, code frame.ErrCode) {
	c.patience.spend(resetCost)
	c.writeReset(id, code)
	if s := c.streams[id]; s != nil {
		s.abort()
	}
}

func (c *Conn) writeReset(id uint32, code frame.ErrCode) {
	c.drop(id)
	c.controls++
	_ = c.framer.WriteRSTStream(id, code)
}

// drop has the frames of a stream ignored that may still be on their way.
func (c *Conn) drop(id uint32) {
	const remembered = 4 * MaxStreams
	if len(c.dropped) == 2*remembered {
		c.dropped = slices.Delete(c.dropped, 0, remembered)
	}
	c.dropped = append(c.dropped, id)
}
