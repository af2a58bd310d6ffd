package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"mime/multipart"
	"os"
	"path/filepath"

	"github.com/tinehttp/tine"
)

const maxFiles = 1000 // in one form

var errTooManyFiles = &tine.RequestError{Status: tine.StatusRequestEntityTooLarge, Reason: "too many files"}

// A fileStore is the directory that holds the files.
type fileStore string

type receipt struct {
	Name   string `json:"name,omitempty"` // the client's choice, so never part of a path
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

func (s fileStore) receive(ctx *tine.RequestCtx) {
	receipts, err := s.storeAll(ctx)
	refusal, refused := errors.AsType[*tine.RequestError](err)
	_, onDisk := errors.AsType[*fs.PathError](err)
	_, inRename := errors.AsType[*os.LinkError](err)
	switch {
	case refused: // too large, too slow or cut short
		ctx.Error(refusal.Reason, refusal.Status)
	case onDisk, inRename:
		ctx.Logger().Printf("%v", err)
		ctx.Error("cannot store the file", tine.StatusInternalServerError)
	case err != nil:
		ctx.Error(err.Error(), tine.StatusBadRequest)
	default:
		ctx.SetStatusCode(tine.StatusCreated)
		ctx.SetContentType("application/json")
		_ = json.NewEncoder(ctx).Encode(receipts) // strings and numbers always encode
	}
}

func (s fileStore) storeAll(ctx *tine.RequestCtx) (receipts []receipt, _ error) {
	boundary := ctx.Request.Header.MultipartFormBoundary()
	if boundary == nil {
		stored, err := s.store("", ctx.RequestBodyStream())
		return []receipt{stored}, err
	}
	// ctx.MultipartForm is shorter, but would write large files twice.
	form := multipart.NewReader(ctx.RequestBodyStream(), string(boundary))
	for {
		part, err := form.NextPart()
		ended := err == io.EOF //nolint:errorlint // a wrapped EOF is a form that was cut short
		switch {
		case ended && receipts != nil:
			return receipts, nil
		case ended:
			return nil, errors.New("the form has no file")
		case err != nil:
			return nil, err
		case part.FileName() == "":
			continue
		case len(receipts) == maxFiles:
			return nil, errTooManyFiles
		}
		stored, err := s.store(part.FileName(), part)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, stored)
	}
}

// store gives the file its name only when it is whole.
func (s fileStore) store(name string, content io.Reader) (receipt, error) {
	file, err := os.CreateTemp(string(s), ".partial")
	if err != nil {
		return receipt{}, err
	}
	defer os.Remove(file.Name())
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), content)
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return receipt{}, err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	return receipt{name, size, sum}, os.Rename(file.Name(), filepath.Join(string(s), sum))
}
