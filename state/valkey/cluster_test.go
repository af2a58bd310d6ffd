//go:build unix

package valkey_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine/state"
	"github.com/tinehttp/tine/state/internal/storetest"
	"github.com/tinehttp/tine/state/valkey"
)

// A clusterNode is a server that also has ports.
type clusterNode struct {
	*server
	port, busPort string
}

func (s *server) ask(args ...string) string {
	out, _ := exec.Command("valkey-cli", append([]string{"-s", s.socket}, args...)...).CombinedOutput()
	return string(out)
}

func (s *server) await(text string, args ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if answer := s.ask(args...); !strings.Contains(answer, text) {
			return fmt.Errorf("%v: %s", args, answer)
		}
		return nil
	})
}

func freePort(t *testing.T) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer ln.Close()
	return fmt.Sprint(ln.Addr().(*net.TCPAddr).Port)
}

func newClusterNode(t *testing.T) clusterNode {
	n := clusterNode{port: freePort(t), busPort: freePort(t)}
	n.server = newServer(t, "--bind", "127.0.0.1", "--port", n.port, "--cluster-port", n.busPort, "--cluster-enabled", "yes",
		"--cluster-require-full-coverage", "no", "--cluster-node-timeout", "600000").start()
	return n
}

// In a cluster of two, these are in slots 3300 and 15495.
var firstKey, secondKey = []byte("b"), []byte("a")

// The cases share a cluster, which takes seconds to form.
func TestCluster(t *testing.T) {
	t.Parallel()
	first := newClusterNode(t)
	second := newClusterNode(t)
	first.await("OK", "CLUSTER", "ADDSLOTSRANGE", "0", "8191")
	second.await("OK", "CLUSTER", "ADDSLOTSRANGE", "8192", "16383")
	first.await("OK", "CLUSTER", "MEET", "127.0.0.1", second.port, second.busPort)
	for _, n := range []clusterNode{first, second} {
		n.await("cluster_slots_ok:16384", "CLUSTER", "INFO")
		n.await("cluster_state:ok", "CLUSTER", "INFO")
	}
	url := "valkey://127.0.0.1:" + first.port
	count := func(store *valkey.Store, key []byte) error {
		_, err := store.Add(t.Context(), key, 1, 0)
		return err
	}
	// expectOutage alternates between the nodes, as a service's calls do.
	expectOutage := func(t *testing.T, store *valkey.Store) {
		eventually(t, func() error { // a signal takes a moment
			if count(store, secondKey) == nil {
				return errors.New("the node still answers")
			}
			return nil
		})
		// If each waited for a silent node, these would outlast the context by far.
		ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
		defer cancel()
		for range 100 {
			_, err := store.Add(ctx, secondKey, 1, 0)
			expect(t, err, valkey.ErrUnavailable, second.port)
			check(t, count(store, firstKey))
		}
		for range 5 {
			check(t, store.Ping(t.Context()))
		}
	}

	t.Run("contract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) state.Store { return open(t, url, valkey.Options{Prefix: t.Name()}) })
	})
	t.Run("a silent node", func(t *testing.T) {
		store := open(t, url, valkey.Options{Timeout: 2 * time.Second})
		check(t, count(store, secondKey))
		second.signal(syscall.SIGSTOP)
		var crowd sync.WaitGroup
		for range 1000 { // more than a connection's queue holds
			crowd.Go(func() { _ = count(store, secondKey) })
		}
		check(t, count(store, firstKey))
		crowd.Wait()
		expectOutage(t, store)
		check(t, count(open(t, url, valkey.Options{}), firstKey))
		second.signal(syscall.SIGCONT)
		eventually(t, func() error { return count(store, secondKey) })
	})
	t.Run("a dead node, and then its slot on another", func(t *testing.T) {
		store := open(t, url, valkey.Options{})
		check(t, count(store, secondKey))
		second.kill()
		expectOutage(t, store)
		expectOutage(t, open(t, "valkey://127.0.0.1:"+second.port+"?addr=127.0.0.1:"+first.port, valkey.Options{}))

		first.await("OK", "CLUSTER", "SETSLOT", "15495", "NODE", strings.TrimSpace(first.ask("CLUSTER", "MYID")))
		eventually(t, func() error { return count(store, secondKey) })
	})
}
