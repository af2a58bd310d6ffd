package message

import (
	"crypto/rand"
	"io"
	"mime/multipart"
	"strings"

	"github.com/tinehttp/tine/internal/limit"
)

// The limits on a streamed form. But for minFileMemory, they are those of Reader.ReadForm.
const (
	maxFormParts  = 1000
	maxFormFields = 10_000 // in the headers of all parts
	maxFormText   = 10<<20 + maxFormMemory

	// minFileMemory keeps small files off the disk after maxFormMemory is used up.
	minFileMemory = 4 << 10
)

// A formReader reads a streamed form. It does what Reader.ReadForm does, but part by part:
// only then is it known which bytes stay in memory, and which go to disk.
type formReader struct {
	meter
	form       *multipart.Form
	fileMemory int64 // what is left of maxFormMemory
	fields     int
}

func readForm(source io.Reader, boundary string, memory *limit.Reservation) (*multipart.Form, error) {
	r := &formReader{
		meter:      meter{source: source, memory: memory},
		form:       &multipart.Form{Value: map[string][]string{}, File: map[string][]*multipart.FileHeader{}},
		fileMemory: maxFormMemory,
	}
	err := r.readParts(multipart.NewReader(&r.meter, boundary))
	if r.err != nil { // the parser may have blamed the line that was cut
		err = r.err
	}
	if err != nil {
		_ = r.form.RemoveAll() // err is the one to tell
		r.settle(0)
		return nil, err
	}
	return r.form, nil
}

func (r *formReader) readParts(parts *multipart.Reader) error {
	for count := 0; ; count++ {
		part, err := parts.NextPart()
		switch {
		case err == io.EOF: // a wrapped EOF is a form that was cut
			return nil
		case err != nil:
			return err
		case count == maxFormParts:
			return multipart.ErrMessageTooLarge
		}
		if err := r.readPart(part); err != nil {
			return err
		}
	}
}

func (r *formReader) readPart(part *multipart.Part) error {
	before := r.fields
	for _, values := range part.Header {
		r.fields += len(values)
	}
	if r.fields > maxFormFields || r.kept > maxFormText+maxFormMemory {
		return multipart.ErrMessageTooLarge
	}
	if err := r.keep((partSize + int64(r.fields-before)*mapEntrySize) / 2); err != nil {
		return err
	}
	switch {
	case part.FormName() == "":
		return r.skip(part)
	case part.FileName() == "":
		return r.readText(part)
	}
	return r.readFile(part)
}

func (r *formReader) skip(part *multipart.Part) error {
	r.paused = true
	_, err := io.Copy(io.Discard, part)
	r.paused = false
	return err
}

func (r *formReader) readText(part *multipart.Part) error {
	room := maxFormText - r.kept
	var text strings.Builder
	n, err := io.Copy(&text, io.LimitReader(part, room+1))
	if err != nil {
		return err
	}
	if n > room {
		return multipart.ErrMessageTooLarge
	}
	r.form.Value[part.FormName()] = append(r.form.Value[part.FormName()], text.String())
	return nil
}

// readFile passes the part to ReadForm as a form of its own, since nothing else can fill a FileHeader.
func (r *formReader) readFile(part *multipart.Part) error {
	boundary := rand.Text()
	content := &fileContent{part: part, form: r, room: max(r.fileMemory, minFileMemory), keptBefore: r.kept}
	alone, err := multipart.NewReader(io.MultiReader(
		strings.NewReader("--"+boundary+"\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\n"),
		content,
		strings.NewReader("\r\n--"+boundary+"--\r\n"),
	), boundary).ReadForm(content.room)
	if err != nil {
		return err
	}
	file := alone.File["f"][0]
	file.Filename, file.Header = part.FileName(), part.Header
	r.form.File[part.FormName()] = append(r.form.File[part.FormName()], file)
	if !r.paused {
		r.fileMemory -= file.Size
	}
	r.paused = false
	return nil
}

// A fileContent stops the meter once its file is too large to stay in memory.
type fileContent struct {
	part       *multipart.Part
	form       *formReader
	room       int64
	keptBefore int64
}

func (c *fileContent) Read(p []byte) (int, error) {
	n, err := c.part.Read(p)
	c.room -= int64(n)
	if r := c.form; c.room < 0 && !r.paused {
		r.paused, r.kept = true, c.keptBefore
		r.settle(2 * r.kept)
	}
	return n, err
}
