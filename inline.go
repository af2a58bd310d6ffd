package tine

import "iter"

// The compiler inlines a method of an aliased type only in a package that imports
// its home, or if the package of the alias has inlined it too. An iterator that is
// not inlined sends the body of each loop over it to the heap. So this names them
// all, for the sake of programs that import nothing but this package.
//
//nolint:unused // it only has to be compiled
func inlineIterators(req *RequestHeader, resp *ResponseHeader, args *Args) ([]iter.Seq2[[]byte, []byte], iter.Seq[[]byte]) {
	return []iter.Seq2[[]byte, []byte]{req.All(), req.AllInOrder(), req.Cookies(), resp.All(), resp.Cookies(), args.All()}, req.Trailers()
}
