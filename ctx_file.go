package tine

import "github.com/tinehttp/tine/internal/files"

var diskCalls = files.NewSemaphore()

// SendFile answers with the file at path, with its content type and validators, and
// by the request's conditions and ranges. It keeps a Content-Type, an ETag and a
// status that were set before. Anything but a regular file is a 404.
//
// The path is taken literally and is not confined, so never build it from a client's
// text: package static does that safely, and has a cache.
func (ctx *RequestCtx) SendFile(path string) {
	if ctx.service != nil && ctx.service.sendFile != nil {
		ctx.service.sendFile(ctx, path)
		return
	}
	ctx.SendFileLiteral(path)
}

// SendFileLiteral is SendFile, which never decodes its path either.
func (ctx *RequestCtx) SendFileLiteral(path string) {
	diskCalls.Acquire()
	defer diskCalls.Release()
	file, err := files.Open(files.Disk{}, path)
	if err == nil {
		err = file.Send(&ctx.Request, &ctx.Response, true)
	}
	if err != nil && files.Fail(&ctx.Response, err) {
		ctx.Logger().Printf("tine: send a file: %v", err)
	}
}

// SendFileBytes is SendFile for bytes.
func (ctx *RequestCtx) SendFileBytes(path []byte) { ctx.SendFile(string(path)) }
