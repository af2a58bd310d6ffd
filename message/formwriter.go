package message

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"net/textproto"
	"slices"

	"github.com/tinehttp/tine/internal/fields"
)

var errBoundaryInPart = errors.New("tine: a line of the form starts with its boundary")

// WriteMultipartForm writes f to w as multipart/form-data. It fails if a line of a
// value or a file starts with the boundary.
//
// A Form keeps the order of parts only within a name. So the values are written first,
// then the files with all their header fields, each sorted by name. To pass a form on in
// its own order (RFC 7578 5.2), send the body, and do not parse it if it is a stream.
func WriteMultipartForm(w io.Writer, f *multipart.Form, boundary string) error {
	form := multipart.NewWriter(w)
	if err := form.SetBoundary(boundary); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(f.Value)) {
		for _, value := range f.Value[name] {
			part, err := form.CreateFormField(name)
			if err == nil {
				_, err = io.WriteString(guardPart(part, boundary), value)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.File)) {
		for _, file := range f.File[name] {
			if err := writeFormFile(form, name, file); err != nil {
				return err
			}
		}
	}
	return form.Close()
}

func writeFormFile(form *multipart.Writer, name string, header *multipart.FileHeader) error {
	file, err := header.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	part, err := form.CreatePart(partHeader(name, header))
	if err == nil {
		_, err = io.Copy(guardPart(part, form.Boundary()), file)
	}
	return err
}

// partHeader returns the file's header, cleaned as a message's is. Its names are those that the
// form has now: what the client wrote may hold a directory, or a second name, that no handler saw.
func partHeader(name string, file *multipart.FileHeader) textproto.MIMEHeader {
	header := textproto.MIMEHeader{}
	for key, values := range file.Header {
		field := []byte(key)
		fields.CleanName(field)
		for _, value := range values {
			text := []byte(value)
			fields.CleanValue(text)
			header.Add(string(field), string(text))
		}
	}
	header.Set("Content-Disposition", multipart.FileContentDisposition(name, file.Filename))
	return header
}

// A partGuard refuses content that would end its part, and start a forged one.
type partGuard struct {
	part      io.Writer
	delimiter []byte
	seen      []byte // the end of what was written, where a delimiter may have begun
}

func guardPart(part io.Writer, boundary string) io.Writer {
	return &partGuard{part: part, delimiter: []byte("\n--" + boundary), seen: []byte("\n")}
}

func (g *partGuard) Write(p []byte) (int, error) {
	g.seen = append(g.seen, p...)
	if bytes.Contains(g.seen, g.delimiter) {
		return 0, errBoundaryInPart
	}
	g.seen = slices.Delete(g.seen, 0, max(len(g.seen)-len(g.delimiter), 0))
	return g.part.Write(p)
}
