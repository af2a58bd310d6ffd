package prefork

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"
)

// askPID makes a keep-alive request on conn.
func askPID(conn net.Conn) (int, error) {
	_ = conn.SetDeadline(time.Now().Add(waitLimit))
	_, _ = io.WriteString(conn, "GET /pid HTTP/1.1\r\nHost: test\r\n\r\n") // a failure shows in the read
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return strconv.Atoi(string(must(io.ReadAll(response.Body))))
}

// reloadWithIdleClient leaves an idle connection with the only worker, and replaces that.
func (a *app) reloadWithIdleClient() net.Conn {
	a.Helper()
	var conn net.Conn
	await(a.T, "the worker in service", func() bool { // a replaced one may accept once more
		conn = a.send("")
		pid := must(askPID(conn))
		replaced := a.count(fmt.Sprintf("[%d] drain", pid)) > 0
		if replaced {
			conn.Close()
		}
		return !replaced
	})
	a.reload("reloaded")
	return conn
}

func TestQuietClientsOutlastABurstOfReloads(t *testing.T) {
	t.Parallel()
	a := serve(t, "-workers=1", "-server=tine")
	var conns []net.Conn
	for range 20 {
		conns = append(conns, a.reloadWithIdleClient())
	}
	for i, conn := range conns {
		if _, err := askPID(conn); err != nil {
			t.Errorf("the client of generation %d: %v", i, err)
		}
		conn.Close()
	}
	a.awaitAlone(1)
}

func TestIdleConnectionsGiveWayToAReload(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"tine", "net/http"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			a := serve(t, "-workers=1", "-generations=1", "-grace=100ms", "-server="+server)
			oldest := a.reloadWithIdleClient()
			a.reloadWithIdleClient()
			a.reloadWithIdleClient()
			if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("the oldest connection got %v", err)
			}
		})
	}
}
