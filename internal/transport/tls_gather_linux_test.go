package transport_test

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func tcpInfo(conn net.Conn) (info *unix.TCPInfo) {
	_ = st.Must(conn.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
		info = st.Must(unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO))
	})
	return info
}

// A connection's first 20 KiB are six records, and so would be six packets.
func TestRecordsShareAWrite(t *testing.T) {
	s := st.ServeFunc(t, st.LoopTLS, func(ctx *tine.RequestCtx) {
		ctx.SetBody(make([]byte, ctx.QueryArgs().GetUintOrZero("size")))
	})
	conn := s.Connect()
	c := s.ClientOn(conn)
	c.Send(st.Get("/")).Receive()
	before := tcpInfo(conn).Data_segs_in
	c.Send(st.Get("/?size=20480")).Receive()
	if packets := tcpInfo(conn).Data_segs_in - before; packets > 2 {
		t.Errorf("%d packets", packets)
	}
}

// Writes to the connection stand for the answers to key updates, which Go's client cannot ask
// for. A record out of its place would not decrypt.
func TestOwnWritesOfTLSKeepTheirPlaceAmongRecords(t *testing.T) {
	const size = 16 << 20
	conns := make(chan net.Conn, 1)
	s := st.Serve(t, st.LoopTLS, &tine.Server{
		Handler: func(ctx *tine.RequestCtx) { ctx.SetBodyStream(st.Zeros{}, size) },
		ConnState: func(conn net.Conn, state tine.ConnState) {
			if state == tine.StateNew {
				conns <- conn
			}
		},
	})
	body := s.Dial().Send(st.Get("/")).ReceiveHead("GET").Body
	server := <-conns
	var writers sync.WaitGroup
	defer writers.Wait()
	var got bytes.Buffer
	for got.Len() < size/4 {
		writers.Go(func() { _, _ = io.WriteString(server, "a") }) // the client looks for it
		st.Must(io.CopyN(&got, body, 64<<10))
	}
	_, err := io.Copy(&got, body)
	if err != nil || got.Len() != size || !bytes.Contains(got.Bytes(), []byte("a")) {
		t.Errorf("%d bytes, %v", got.Len(), err)
	}
}
