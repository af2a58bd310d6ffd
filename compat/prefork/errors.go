package prefork

import (
	"cmp"
	"errors"
	"log"

	"github.com/tinehttp/tine/prefork"
)

// The ListenAndServe methods return these as they are, so == finds them. Logger gets the details.
var (
	// ErrOverRecovery ends a master whose workers crashed more than RecoverThreshold times.
	ErrOverRecovery = errors.New("prefork: exceeding the value of recoverthreshold")
	// ErrOnlyReuseportOnWindows says that Windows cannot pass a socket to a worker.
	ErrOnlyReuseportOnWindows = errors.New("prefork: windows only supports reuseport = true")
	// ErrCommandProducerNilCmd says that CommandProducer returned neither a command nor an error.
	ErrCommandProducerNilCmd = errors.New("prefork: commandproducer returned nil command")
	// ErrCommandProducerNotStarted says that CommandProducer did not start its command.
	ErrCommandProducerNotStarted = errors.New("prefork: commandproducer must return a started command")
)

// translate turns an error of tine's supervisor into the one that programs test for.
func (p *Prefork) translate(err error) error {
	for _, known := range [...]struct{ tines, ours error }{
		{prefork.ErrOverRecovery, ErrOverRecovery}, // first, since it wraps the last crash's cause
		{prefork.ErrOnlyReuseportOnWindows, ErrOnlyReuseportOnWindows},
		{prefork.ErrCommandProducerNilCmd, ErrCommandProducerNilCmd},
		{prefork.ErrCommandProducerNotStarted, ErrCommandProducerNotStarted},
	} {
		if errors.Is(err, known.tines) {
			cmp.Or[Logger](p.Logger, log.Default()).Printf("%v", err)
			return known.ours
		}
	}
	return err
}
