//go:build !unix

package prefork

import (
	"errors"
	"net"

	"github.com/tinehttp/tine/internal/worker"
	"github.com/tinehttp/tine/reuseport"
)

// inheritance is only the assignment here, so a worker binds for itself.
type inheritance struct {
	line *worker.Line // nil if no master started the process
}

func inherit(line *worker.Line) (inheritance, error) { return inheritance{line}, nil }

func (h *inheritance) listener(r *route, index int) (net.Listener, error) {
	if h.line != nil {
		return reuseport.Listen(r.Network, h.line.Assignment.Addresses[index].Bound)
	}
	return reuseport.Listen(r.Network, r.Addr)
}

func (*inheritance) adopt(worker.Message) (net.Listener, error) { return nil, errors.ErrUnsupported }
func (*inheritance) queued() bool                               { return false }
func (*inheritance) keptCertificate(int) string                 { return "" }
