package tinetest_test

import (
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/tinetest"
)

func TestThePathIsSentAsGiven(t *testing.T) {
	var req tine.Request
	req.SetRequestURI("/admin/..%2Fx")
	resp, err := tinetest.Do(func(*tine.RequestCtx) {}, &req)
	if err != nil || resp.StatusCode() != tine.StatusBadRequest {
		t.Errorf("got %v, %v", resp, err)
	}
}
