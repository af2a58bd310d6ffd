// Package fasthttp is an independent implementation of the API of
// github.com/valyala/fasthttp v1.80.0, on tine. A program gets it by editing
// go.mod alone:
//
//	replace github.com/valyala/fasthttp => ../tine/compat
//	replace github.com/tinehttp/tine => ../tine
//
// The data types are aliases of tine's, and are documented there. The
// configuration types are thin wrappers. README.md lists what differs.
package fasthttp
