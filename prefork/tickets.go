package prefork

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"reflect"
	"sync"

	"github.com/tinehttp/tine/internal/worker"
)

// ShareSessionTickets makes config use the ticket keys that the master rotates,
// so that a TLS session resumes on any worker. Prefork does this for each server;
// call it for a config that only a ServeFunc knows, before that is in use.
// Sessions resume only among configs of the same name.
//
// It does nothing outside a worker, or if config has tickets turned off, keys of
// its own, or a WrapSession or an UnwrapSession.
func ShareSessionTickets(config *tls.Config, name string) error {
	return prefixed(shareTickets(config, name))
}

func shareTickets(config *tls.Config, name string) error {
	if line, _ := worker.Master(); line == nil {
		return nil
	}
	ring, err := worker.Tickets()
	if err == nil && ring.Rotations() > 0 { // none where memory is not shared
		(&ticketKeys{ring: ring, name: name}).install(config)
	}
	return err
}

// ticketKeys derives the keys of one config from the ring. Each name has its own,
// or a session from a public port would skip the checks of an admin port.
type ticketKeys struct {
	ring *worker.TicketRing
	name string

	mu        sync.Mutex
	rotations uint64
	holder    tls.Config // only for its keys
}

func (k *ticketKeys) install(config *tls.Config) {
	if !wantsSharedKeys(config) {
		return
	}
	k.wrap(config)
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen != nil && wantsSharedKeys(chosen) {
				chosen = chosen.Clone()
				k.wrap(chosen)
			}
			return chosen, err
		}
	}
}

func (k *ticketKeys) wrap(config *tls.Config) {
	config.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		return k.current().EncryptTicket(state, session)
	}
	config.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		return k.current().DecryptTicket(ticket, state)
	}
}

func (k *ticketKeys) current() *tls.Config {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.rotations != k.ring.Rotations() {
		var keys [][32]byte
		keys, k.rotations = k.ring.Secrets()
		for i := range keys {
			mac := hmac.New(sha256.New, keys[i][:])
			mac.Write([]byte(k.name))
			keys[i] = [32]byte(mac.Sum(nil))
		}
		k.holder.SetSessionTicketKeys(keys)
	}
	return &k.holder
}

func wantsSharedKeys(config *tls.Config) bool {
	if config.SessionTicketsDisabled || config.WrapSession != nil || config.UnwrapSession != nil {
		return false
	}
	// SetSessionTicketKeys has no getter. The clone is read without the config's lock.
	clone := config.Clone()
	if keys := reflect.ValueOf(clone).Elem().FieldByName("sessionTicketKeys"); keys.Kind() == reflect.Slice && keys.Len() > 0 {
		return false
	}
	return clone.SessionTicketKey == [32]byte{} //nolint:staticcheck // deprecated, but programs still set it
}
