package worker

import (
	"slices"
	"testing"
)

// scriptedLink yields its messages and then stays silent, as a living master does.
type scriptedLink chan Message

func (scriptedLink) Send(Message) error          { return nil }
func (l scriptedLink) Receive() (Message, error) { return <-l, nil }

func TestOrdersArriveAndUnknownKindsAreIgnored(t *testing.T) {
	master := make(scriptedLink)
	orders := make(chan Message, 4)
	go (&MasterConn{link: master}).receive(orders, nil, nil)
	for _, kind := range []Kind{Retire, "of-a-later-release", CloseIdle, Dismiss} {
		master <- Message{Kind: kind}
	}
	got := []Kind{(<-orders).Kind, (<-orders).Kind, (<-orders).Kind}
	if want := []Kind{Retire, CloseIdle, Dismiss}; !slices.Equal(got, want) {
		t.Errorf("orders = %v, want %v", got, want)
	}
}
