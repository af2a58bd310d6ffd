package expvarhandler_test

import (
	"encoding/json"
	"testing"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/expvarhandler"
)

func TestVariablesAreSelected(t *testing.T) {
	var ctx fasthttp.RequestCtx
	ctx.Request.SetRequestURI("/?r=^(cmdline|memstats)$")
	expvarhandler.ExpvarHandler(&ctx)
	var variables map[string]any
	if err := json.Unmarshal(ctx.Response.Body(), &variables); err != nil || len(variables) != 2 {
		t.Errorf("%d variables, %v", len(variables), err)
	}
}
