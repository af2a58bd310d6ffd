//go:build !amd64

package http1

func plainFields(in []byte, start int, fields []Field) (count, end int) {
	return plainFieldsGo(in, start, fields)
}
