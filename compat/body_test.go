package fasthttp_test

import (
	"bufio"
	"io"
	"testing"
	"testing/synctest"

	"github.com/valyala/fasthttp"
)

func TestABoundedStreamWaitsForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		written := make(chan struct{})
		stream := fasthttp.NewBoundedStreamReader(func(w *bufio.Writer) {
			_, _ = w.Write(make([]byte, size))
			close(written)
		})
		defer stream.Close()
		synctest.Wait()
		select {
		case <-written:
			t.Error("the stream holds all that was written")
		default:
		}
		if n, err := io.Copy(io.Discard, stream); n != size || err != nil {
			t.Errorf("read %d bytes, %v", n, err)
		}
	})
}
