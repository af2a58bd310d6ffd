package h2server_test

import (
	"testing"

	st "github.com/tinehttp/tine/internal/servertest"
)

func TestMain(m *testing.M) { st.Main(m) }
