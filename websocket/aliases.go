package websocket

import coder "github.com/coder/websocket"

// This file repeats the library's names, so that a handler needs one import.

type (
	// MessageType says whether a message is text or binary.
	MessageType = coder.MessageType
	// StatusCode says why a connection was closed (RFC 6455 7.4).
	StatusCode = coder.StatusCode
	// CloseError is the client's close, as errors.As finds it in a read's error.
	CloseError = coder.CloseError
	// CompressionMode says how messages are compressed (RFC 7692).
	CompressionMode = coder.CompressionMode
)

// The types of a message.
const (
	MessageText   = coder.MessageText
	MessageBinary = coder.MessageBinary
)

// The statuses of a close. Applications may also use 4000 to 4999.
const (
	StatusNormalClosure           = coder.StatusNormalClosure
	StatusGoingAway               = coder.StatusGoingAway
	StatusProtocolError           = coder.StatusProtocolError
	StatusUnsupportedData         = coder.StatusUnsupportedData
	StatusNoStatusRcvd            = coder.StatusNoStatusRcvd
	StatusInvalidFramePayloadData = coder.StatusInvalidFramePayloadData
	StatusPolicyViolation         = coder.StatusPolicyViolation
	StatusMessageTooBig           = coder.StatusMessageTooBig
	StatusInternalError           = coder.StatusInternalError
	StatusServiceRestart          = coder.StatusServiceRestart
	StatusTryAgainLater           = coder.StatusTryAgainLater
	StatusBadGateway              = coder.StatusBadGateway
)

const (
	// CompressionDisabled is the default.
	CompressionDisabled = coder.CompressionDisabled
	// CompressionNoContextTakeover compresses each message by itself, and holds no
	// memory between messages.
	CompressionNoContextTakeover = coder.CompressionNoContextTakeover
	// CompressionContextTakeover compresses better, for 1.2 MB on each connection.
	CompressionContextTakeover = coder.CompressionContextTakeover
)

// ErrMessageTooBig means that a message was over Options.MaxMessageSize.
var ErrMessageTooBig = coder.ErrMessageTooBig

// CloseStatus returns the status of the CloseError in err, or -1 if there is none.
func CloseStatus(err error) StatusCode { return coder.CloseStatus(err) }
