package tine

import (
	"context"
	"errors"
	"testing"
)

func TestCancelEarly(t *testing.T) {
	cause := errors.New("a drain has begun")
	for _, madeBefore := range []bool{true, false} {
		var ctx RequestCtx
		life := ctx.hold()
		if madeBefore {
			ctx.Context()
		}
		life.cancelEarly(cause)
		life.cancelEarly(errors.New("a later cause"))
		if got := context.Cause(ctx.Context()); !errors.Is(got, cause) || !errors.Is(context.Cause(&ctx), cause) {
			t.Errorf("made before: %v; the cause is %v", madeBefore, got)
		}
	}
}

func TestHeldLifetimeServesNoOtherRequest(t *testing.T) {
	var ctx RequestCtx
	life := ctx.hold()
	if kept := life.end(); !kept || life.begin() {
		t.Error("the lifetime can be reused")
	}
}
