// Package expvarhandler serves the variables of package expvar.
package expvarhandler

import (
	"encoding/json"
	"expvar"
	"fmt"
	"regexp"

	"github.com/valyala/fasthttp"
)

var (
	calls       = expvar.NewInt("expvarHandlerCalls")
	badPatterns = expvar.NewInt("expvarRegexpErrors")
)

// ExpvarHandler answers with the variables as JSON. The query argument r is a regular
// expression that selects them by name. Under prefork they are those of one worker.
func ExpvarHandler(ctx *fasthttp.RequestCtx) {
	calls.Add(1)
	pattern, err := regexp.Compile(string(ctx.QueryArgs().Peek("r")))
	if err != nil {
		badPatterns.Add(1)
		ctx.Error("the argument r: "+err.Error(), fasthttp.StatusBadRequest)
		return
	}
	body := []byte("{\n")
	separator := ""
	expvar.Do(func(v expvar.KeyValue) {
		if pattern.MatchString(v.Key) {
			name, _ := json.Marshal(v.Key) // a string never fails
			body = fmt.Appendf(body, "%s\t%s: %s", separator, name, v.Value)
			separator = ",\n"
		}
	})
	ctx.Success("application/json; charset=utf-8", append(body, "\n}\n"...))
}
