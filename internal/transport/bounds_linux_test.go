package transport_test

import (
	"testing"

	st "github.com/tinehttp/tine/internal/servertest"
)

func TestBoundsHoldUnderAMemoryCap(t *testing.T) {
	st.RerunUnderMemoryCap(t, "TestSlowClientsDoNotStopANormalOne")
}
