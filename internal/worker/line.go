package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// cleanUpTime is what an orphan gets, after the grace period, to exit by itself.
const cleanUpTime = time.Second

// maxProfiles is how many requests for a profile may wait to be taken up.
const maxProfiles = 16

var errMasterDied = errors.New("the master has died")

// link carries messages. Its first is the assignment, and Receive fails once the
// master has died.
type link interface {
	Send(Message) error
	Receive() (Message, error)
}

// Line is a worker's line to its master. It is open for the life of the process.
// Once the master has died and the grace period has passed, it ends the process,
// because nobody else is left to.
type Line struct {
	// Assignment is the master's first message.
	Assignment Message
	// Orders yields Adopt, Retire, CloseIdle and Dismiss messages. The receiver
	// owns their files.
	Orders <-chan Message
	// Profiles yields Profile messages in the same way.
	Profiles <-chan Message
	// Gone is closed when the master dies.
	Gone <-chan struct{}

	link    link
	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan Message
}

var (
	line    *Line
	lineErr error
)

func init() {
	if !markedAtStart {
		return
	}
	var master link
	if master, lineErr = findMaster(); lineErr == nil && master != nil {
		if line, lineErr = openLine(master); lineErr != nil {
			_ = master.Send(Message{Kind: Unfit, Error: Describe(lineErr)}) // the program gets the error too
		}
	}
}

// Master returns the line to this process's master. Both results are nil if no
// master started it, as when the mark was set by hand.
func Master() (*Line, error) { return line, lineErr }

func openLine(master link) (*Line, error) {
	assignment, err := master.Receive()
	if err != nil {
		return nil, err
	}
	if assignment.Version != Version {
		return nil, fmt.Errorf("the master speaks protocol version %d and this program version %d: restart the master",
			assignment.Version, Version)
	}
	if err := errors.Join(joinRoster(assignment), takeShare(assignment)); err != nil {
		return nil, err
	}
	seat = assignment.Seat
	redirectOutput(assignment)
	// Each socket of another slot comes at most once, and so do Retire, CloseIdle and Dismiss.
	orders, gone := make(chan Message, assignment.Workers*len(assignment.Addresses)+3), make(chan struct{})
	profiles := make(chan Message, maxProfiles)
	l := &Line{Assignment: assignment, Orders: orders, Profiles: profiles, Gone: gone, link: master, waiting: map[uint64]chan Message{}}
	l.Tell(Message{Kind: Alive, PID: os.Getpid()})
	go l.watch(orders, profiles, gone)
	if assignment.Beat > 0 {
		go l.beat()
	}
	return l, nil
}

// watch learns of the master's death from the end of the stream. Pdeathsig
// follows the thread that forked, not the process, and the parent's pid says
// nothing when the master is PID 1.
func (l *Line) watch(orders, profiles chan<- Message, gone chan<- struct{}) {
	for {
		m, err := l.link.Receive()
		if err != nil {
			break
		}
		var to chan<- Message
		switch m.Kind {
		case Adopt, Retire, CloseIdle, Dismiss:
			to = orders
		case Profile:
			to = profiles
		case Answer:
			to = l.forget(m.ID)
		}
		select {
		case to <- m:
		default:
			CloseFiles(m.Files)
		}
	}
	restoreOutput()
	close(gone)
	time.Sleep(l.Assignment.Grace + cleanUpTime)
	os.Exit(1)
}

// beat goes on while handlers are busy: a goroutine that a timer wakes runs next.
func (l *Line) beat() {
	for range time.Tick(l.Assignment.Beat) {
		l.Tell(Message{Kind: Alive})
	}
}

// Send sends a message to the master.
func (l *Line) Send(m Message) error { return l.link.Send(m) }

// Tell is Send for a message that is of no use once the master is gone.
func (l *Line) Tell(m Message) { _ = l.link.Send(m) }

// Ask sends a request and waits for its answer, whose files the caller owns.
func (l *Line) Ask(ctx context.Context, request Message) (Message, error) {
	answered := make(chan Message, 1)
	l.mu.Lock()
	l.lastID++
	request.ID = l.lastID
	l.waiting[request.ID] = answered
	l.mu.Unlock()
	defer l.forget(request.ID)

	if err := l.link.Send(request); err != nil {
		return Message{}, fmt.Errorf("ask the master: %w", err)
	}
	select {
	case answer := <-answered:
		if answer.Error != "" {
			return Message{}, errors.New(answer.Error)
		}
		return answer, nil
	case <-l.Gone:
		return Message{}, errMasterDied
	case <-ctx.Done():
		return Message{}, ctx.Err()
	}
}

// forget ends a request, and returns where its answer goes, or nil.
func (l *Line) forget(id uint64) chan Message {
	l.mu.Lock()
	defer l.mu.Unlock()
	answered := l.waiting[id]
	delete(l.waiting, id)
	return answered
}
