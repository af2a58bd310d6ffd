package compress

import (
	"errors"
	"io"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/codec"
)

// Encode writes the whole encoding of content to w.
func (c Coding) Encode(w io.Writer, content []byte) error {
	var e codec.Encoder
	defer e.Abandon()
	if err := e.Start(c.name, w, c.level); err != nil {
		return err
	}
	if _, err := e.Write(content); err != nil {
		return err
	}
	return e.Close()
}

// Decode returns what encoded stands for, in new memory. It stops with
// tine.ErrBodyTooLarge as soon as that exceeds limit bytes.
func (c Coding) Decode(encoded []byte, limit int) ([]byte, error) {
	content, err := c.name.Decode(encoded, max(limit, 0))
	if errors.Is(err, codec.ErrTooLarge) {
		err = tine.ErrBodyTooLarge
	}
	return content, err
}
