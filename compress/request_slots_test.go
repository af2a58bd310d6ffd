package compress

import (
	"bytes"
	"compress/gzip"
	"testing"
	"testing/synctest"

	"github.com/tinehttp/tine"
)

func TestOnlySmallBodiesAreDecodedWithoutASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := make(chan struct{}, 1)
		slots <- struct{}{}
		decoded := make(chan int, 2)
		for _, size := range []int{smallBody + 1, smallBody} {
			var req tine.Request
			req.Header.SetContentEncoding("gzip")
			z := gzip.NewWriter(req.BodyWriter())
			_, _ = z.Write(bytes.Repeat([]byte("a"), size))
			z.Close()
			go func() {
				body, _ := decodeLimited(&req, DefaultMaxDecodedSize, slots)
				decoded <- len(body)
			}()
		}
		synctest.Wait()
		if len(decoded) != 1 || <-decoded != smallBody {
			t.Error("the small body was not the only one to be decoded")
		}
		<-slots
		if got := <-decoded; got != smallBody+1 {
			t.Errorf("the large body has %d bytes", got)
		}
	})
}
