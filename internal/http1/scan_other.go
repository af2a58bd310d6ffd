//go:build !amd64

package http1

import "github.com/tinehttp/tine/internal/fields"

func plainFields(in []byte, start int, list *[]fields.Field, found *scan) (end int) {
	return plainFieldsGo(in, start, list, found)
}
