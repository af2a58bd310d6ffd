package accesslog_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/accesslog"
	"github.com/tinehttp/tine/tinetest"
)

func ExampleLog() {
	var lines strings.Builder // os.Stdout, in a server
	access := accesslog.New(&lines)
	handler := access.Handler(func(ctx *tine.RequestCtx) { ctx.WriteString("hello") })

	var req tine.Request
	req.SetRequestURI("/greeting")
	if _, err := tinetest.Do(handler, &req); err == nil && access.Flush(context.Background()) == nil {
		fmt.Println(strings.Fields(lines.String())[5:10])
	}
	// Output: ["GET /greeting HTTP/1.1" 200 5]
}
