// Package fasthttp is an independent implementation of the API of
// github.com/valyala/fasthttp v1.84.0, on tine. A program gets it by this line in
// go.mod, and go get github.com/tinehttp/tine@main:
//
//	replace github.com/valyala/fasthttp => github.com/tinehttp/tine/compat main
//
// The data types are aliases of tine's, and are documented there. The
// configuration types are thin wrappers. README.md lists what differs.
package fasthttp
