package fasthttp

import "iter"

// inlineIterators keeps loops over aliased iterators from allocating, as the function
// of this name in package tine does. Each package of aliases needs its own.
//
//nolint:unused // it only has to be compiled
func inlineIterators(req *RequestHeader, resp *ResponseHeader, args *Args) ([]iter.Seq2[[]byte, []byte], iter.Seq[[]byte]) {
	return []iter.Seq2[[]byte, []byte]{req.All(), req.AllInOrder(), req.Cookies(), resp.All(), resp.Cookies(), args.All()}, req.Trailers()
}
