//go:build unix

package prefork

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/tinehttp/tine/internal/admin"
	"github.com/tinehttp/tine/internal/worker"
)

// profileWait is what a worker gets to send a profile, after its duration.
const profileWait = 30 * time.Second

// A worker answers from its start, so that one which hangs in start-up can be
// looked into, and for as long as it drains.
func init() {
	if masterConn, _ := worker.Master(); masterConn != nil {
		go func() {
			for order := range masterConn.Profiles {
				go sendProfile(order)
			}
		}()
	}
}

// fetchProfile has the profile sent on a socket of its own, where it cannot delay
// a heartbeat.
func (p *osProcess) fetchProfile(ctx context.Context, name string, span time.Duration) ([]byte, error) {
	conn, workerEnd, err := worker.Pair()
	if err != nil {
		return nil, err
	}
	stream := conn.Stream()
	defer stream.Close()
	err = p.control.Send(worker.Message{Kind: worker.Profile, Name: name, Span: span, Files: []int{workerEnd}})
	worker.CloseFiles([]int{workerEnd})
	if err != nil {
		return nil, fmt.Errorf("ask pid %d for a profile: %w", p.pid(), err)
	}
	conn.SetReceiveTimeout(span + profileWait)
	defer context.AfterFunc(ctx, func() { stream.Close() })()

	var answer worker.Message
	switch err := json.NewDecoder(io.LimitReader(stream, 2*admin.MaxProfileBytes)).Decode(&answer); {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("pid %d ended before its profile did", p.pid())
	case err != nil:
		return nil, fmt.Errorf("read the profile of pid %d: %w", p.pid(), err)
	case answer.Error != "":
		return nil, fmt.Errorf("pid %d: %s", p.pid(), answer.Error)
	}
	return answer.Data, nil
}

func sendProfile(order worker.Message) {
	if len(order.Files) == 0 {
		return // out of descriptors: the master sees the socket close
	}
	file := os.NewFile(uintptr(order.Files[0]), "profile socket")
	conn, err := net.FileConn(file)
	file.Close()
	if err != nil {
		return
	}
	defer conn.Close()
	var profile bytes.Buffer
	if order.Name == "cpu" {
		err = profileCPU(&profile, order.Span, conn)
	} else {
		err = profileNow(&profile, order.Name)
	}
	answer := worker.Message{Kind: worker.Answer, Error: worker.ErrorText(err)}
	if profile.Len() > admin.MaxProfileBytes {
		answer.Error = fmt.Sprintf("the profile has %d bytes, and the limit is %d", profile.Len(), admin.MaxProfileBytes)
	} else {
		answer.Data = profile.Bytes()
	}
	_ = conn.SetWriteDeadline(time.Now().Add(profileWait)) // fails only when closed
	_ = json.NewEncoder(conn).Encode(answer)               // fails only if it is no longer wanted
}

// profileCPU ends early if the master hangs up, which frees the profiler.
func profileCPU(w io.Writer, span time.Duration, master net.Conn) error {
	if err := master.SetReadDeadline(time.Now().Add(span)); err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		return fmt.Errorf("%w: wait for that profile to end", err)
	}
	defer pprof.StopCPUProfile()
	_, _ = master.Read(make([]byte, 1))
	return nil
}

func profileNow(w io.Writer, name string) error {
	profile := pprof.Lookup(name)
	if profile == nil {
		return fmt.Errorf("there is no profile named %q: try cpu, heap, allocs or goroutine", name)
	}
	if name == "heap" || name == "allocs" {
		runtime.GC() // they show the state at the last collection
	}
	return profile.WriteTo(w, 0)
}
