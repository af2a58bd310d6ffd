//go:build !amd64

package http1

import "github.com/tinehttp/tine/internal/fields"

func plainFields(in []byte, start int, list *[]fields.Field) (end int, found controls) {
	return plainFieldsGo(in, start, list)
}
