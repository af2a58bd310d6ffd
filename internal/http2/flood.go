package http2

import (
	"time"

	frame "golang.org/x/net/http2"
)

// Frames that cost the server work and get the client nothing are paid for from one
// account, which time and useful frames fill again. When it is empty the connection ends.
const (
	fullPatience      = 4000
	patiencePerSecond = 400

	idleFrameCost = 1  // PING, PRIORITY, each setting, an empty frame, an unknown one
	resetCost     = 6  // a rapid reset, or one that the client provoked
	oversizeCost  = 64 // a block of fields that is over the limit

	streamCredit   = 2 // browsers send a PRIORITY or a WINDOW_UPDATE with each request
	responseCredit = 16
	dataCredit     = 1 // gRPC answers data with a PING

	// A stream that has lived this long, or until its response began, was not opened just
	// to be reset. The limit on open streams bounds the rate of those.
	rapidReset = 100 * time.Millisecond

	// maxControls bounds the acknowledgements that wait for a client that does not read.
	// Nothing can refuse their memory, so there are fewer while the budget is full.
	maxControls          = 10_000
	maxControlsIfCrowded = 1000
)

var errFlood = &fault{frame.ErrCodeEnhanceYourCalm, "too many frames that serve no request"}

func (c *Conn) hasTooManyControls() bool {
	return c.controls > maxControls || (c.controls > maxControlsIfCrowded && c.limits.Budget.Exceeded())
}

type patience struct {
	left        int
	recoveredAt time.Duration
	unreturned  int64 // what the client may still hand back in WINDOW_UPDATE frames
}

func (p *patience) init(now time.Duration) { p.left, p.recoveredAt = fullPatience, now }
func (p *patience) spend(n int)            { p.left -= n }
func (p *patience) earn(n int)             { p.left = min(p.left+n, fullPatience) }
func (p *patience) exhausted() bool        { return p.left < 0 }

func (p *patience) recover(now time.Duration) {
	const step = time.Second / patiencePerSecond
	if steps := (now - p.recoveredAt) / step; steps > 0 {
		p.earn(int(min(steps, fullPatience)))
		p.recoveredAt = now
	}
}

// dataSent allows for the bytes to be handed back to the stream and to the connection.
func (p *patience) dataSent(n int64) {
	p.unreturned += 2 * n
	p.earn(dataCredit)
}

func (p *patience) windowUpdated(increment int64) {
	if increment <= p.unreturned {
		p.unreturned -= increment
	} else {
		p.spend(idleFrameCost)
	}
}
