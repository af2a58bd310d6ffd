package http2

import (
	"encoding/binary"
	"slices"
)

func appendFrameHeader(dst []byte, length int, kind FrameType, flags Flags, streamID uint32) []byte {
	first := uint64(length)<<40 | uint64(kind)<<32 | uint64(flags)<<24 | uint64(streamID>>8)
	dst = binary.BigEndian.AppendUint64(dst, first)
	return append(dst, byte(streamID))
}

func endStreamFlag(endsStream bool) Flags {
	if endsStream {
		return FlagEndStream
	}
	return 0
}

// AppendData appends a DATA frame. data may have up to MaxFrameSize bytes.
func AppendData(dst []byte, streamID uint32, data []byte, endsStream bool) []byte {
	dst = appendFrameHeader(dst, len(data), FrameData, endStreamFlag(endsStream), streamID)
	return append(dst, data...)
}

// AppendReset appends a RST_STREAM frame.
func AppendReset(dst []byte, streamID uint32, code ErrorCode) []byte {
	dst = appendFrameHeader(dst, 4, FrameReset, 0, streamID)
	return binary.BigEndian.AppendUint32(dst, uint32(code))
}

// AppendWindowUpdate appends a WINDOW_UPDATE frame. Stream zero is the connection.
func AppendWindowUpdate(dst []byte, streamID uint32, increment int) []byte {
	dst = appendFrameHeader(dst, 4, FrameWindowUpdate, 0, streamID)
	return binary.BigEndian.AppendUint32(dst, uint32(increment))
}

// AppendSettings appends a SETTINGS frame.
func AppendSettings(dst []byte, settings ...Setting) []byte {
	dst = appendFrameHeader(dst, settingSize*len(settings), FrameSettings, 0, 0)
	for _, setting := range settings {
		dst = binary.BigEndian.AppendUint16(dst, uint16(setting.ID))
		dst = binary.BigEndian.AppendUint32(dst, setting.Value)
	}
	return dst
}

// AppendSettingsAck appends the answer to a SETTINGS frame.
func AppendSettingsAck(dst []byte) []byte {
	return appendFrameHeader(dst, 0, FrameSettings, FlagAck, 0)
}

// AppendPing appends a PING frame. flags is zero, or FlagAck for an answer.
func AppendPing(dst []byte, flags Flags, data [8]byte) []byte {
	dst = appendFrameHeader(dst, len(data), FramePing, flags, 0)
	return append(dst, data[:]...)
}

// AppendGoAway appends a GOAWAY frame.
func AppendGoAway(dst []byte, lastStreamID uint32, code ErrorCode, reason string) []byte {
	dst = appendFrameHeader(dst, 8+len(reason), FrameGoAway, 0, 0)
	dst = binary.BigEndian.AppendUint32(dst, lastStreamID)
	dst = binary.BigEndian.AppendUint32(dst, uint32(code))
	return append(dst, reason...)
}

// frameBlock completes a HEADERS frame. Its header has been left blank at start, and its
// block of fields is the rest of dst.
func frameBlock(dst []byte, start int, streamID uint32, endsStream bool) []byte {
	size := len(dst) - start - FrameHeaderSize
	flags := endStreamFlag(endsStream)
	if size <= MaxFrameSize {
		appendFrameHeader(dst[:start], size, FrameHeaders, flags|FlagEndHeaders, streamID)
		return dst
	}
	appendFrameHeader(dst[:start], MaxFrameSize, FrameHeaders, flags, streamID)

	// The later fragments move, last first, to make room for their headers.
	continuations := (size - 1) / MaxFrameSize
	extra := continuations * FrameHeaderSize
	dst = slices.Grow(dst, extra)[:len(dst)+extra]
	flags = FlagEndHeaders
	for i := continuations; i > 0; i-- {
		length := min(size-i*MaxFrameSize, MaxFrameSize)
		from := start + FrameHeaderSize + i*MaxFrameSize
		to := start + i*(FrameHeaderSize+MaxFrameSize)
		copy(dst[to+FrameHeaderSize:], dst[from:from+length])
		appendFrameHeader(dst[:to], length, FrameContinuation, flags, streamID)
		flags = 0
	}
	return dst
}
