package metrics

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"
)

const (
	// MaxCounters is how many counters a service can declare while its master
	// runs. Each set of label values is one.
	MaxCounters = 4096

	// MaxCounterBytes is the room for the name, labels and help of one counter.
	// Labels count as they are written in the output.
	MaxCounterBytes = 1000
)

// ErrTooManyCounters is the cause of a declaration's failure past [MaxCounters].
var ErrTooManyCounters = fmt.Errorf("the service has no room for more than %d counters", MaxCounters)

// Colons are valid too, but Prometheus keeps them for recording rules.
var validName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// Counter is a number that only grows, shared by all the processes of a service.
// It comes from [NewCounter] and lasts as long as the process. Any goroutine may
// use it, and no method allocates.
type Counter struct {
	declaration
	own     *atomic.Uint64 // in this process's stripe
	stripes *stripes
	index   int
}

// A declaration is what tells a counter from the others, and its help.
type declaration struct {
	series
	help string
}

type series struct {
	name   string
	labels string // as in the output, or empty
}

// NewCounter returns the counter with this name and these labels, which are
// names and values in turn. The first process to ask for it makes it, at zero.
// Any process may ask, at any time and in any order of labels. A label with an
// empty value is left out, as it is in Prometheus.
//
// Names are ASCII letters, digits and underscores, and start with no digit; a
// counter's should end in "_total". Reserved are the names that start with "__",
// counter names that start with "tine_", and the labels "le" and "quantile".
//
// A counter is never removed, so take no label value from a request.
func NewCounter(name, help string, labels ...string) (*Counter, error) {
	c, err := newCounter(name, help, labels)
	if err != nil {
		return nil, fmt.Errorf("metrics: counter %q: %w", name, err)
	}
	return c, nil
}

// MustCounter is [NewCounter] for a package's variables: it panics on an error.
func MustCounter(name, help string, labels ...string) *Counter {
	c, err := NewCounter(name, help, labels...)
	if err != nil {
		panic(err)
	}
	return c
}

// Inc adds one.
func (c *Counter) Inc() { c.own.Add(1) }

// Add adds n.
func (c *Counter) Add(n uint64) { c.own.Add(n) }

// Value returns what all processes have added so far.
func (c *Counter) Value() (sum uint64) {
	for i := range c.stripes {
		sum += c.stripes[i][c.index].Load()
	}
	return sum
}

func newCounter(name, help string, labels []string) (*Counter, error) {
	d, err := describe(name, help, labels)
	if err != nil {
		return nil, err
	}
	r, err := sharedRegistry()
	if err != nil {
		return nil, err
	}
	return r.declare(d)
}

func describe(name, help string, labels []string) (d declaration, err error) {
	if err := checkName(name, strings.HasPrefix(name, "tine_")); err != nil {
		return d, err
	}
	if !utf8.ValidString(help) {
		return d, errors.New("the help is not valid UTF-8")
	}
	d.name = name
	d.help = help
	d.labels, err = joinLabels(labels)
	if err != nil {
		return d, err
	}
	if size := len(d.name) + len(d.labels) + len(d.help); size > MaxCounterBytes {
		return d, fmt.Errorf("the name, labels and help take %d bytes, and the limit is %d", size, MaxCounterBytes)
	}
	return d, nil
}

func checkName(name string, reserved bool) error {
	switch {
	case !validName.MatchString(name):
		return errors.New("a name is ASCII letters, digits and underscores, and starts with no digit")
	case reserved || strings.HasPrefix(name, "__"):
		return errors.New("the name is reserved")
	}
	return nil
}

// joinLabels gives one text for all the ways to write a set of labels.
func joinLabels(labels []string) (string, error) {
	if len(labels)%2 != 0 {
		return "", fmt.Errorf("label %q has no value", labels[len(labels)-1])
	}
	var names, pairs []string
	for l := range slices.Chunk(labels, 2) {
		name := l[0]
		value := l[1]
		switch err := checkName(name, name == "le" || name == "quantile"); {
		case err != nil:
			return "", fmt.Errorf("label %q: %w", name, err)
		case slices.Contains(names, name):
			return "", fmt.Errorf("label %q is given twice", name)
		case !utf8.ValidString(value):
			return "", fmt.Errorf("the value of label %q is not valid UTF-8", name)
		case value != "":
			pairs = append(pairs, pair(name, value))
		}
		names = append(names, name)
	}
	if len(pairs) == 0 {
		return "", nil
	}
	slices.Sort(pairs)
	return "{" + strings.Join(pairs, ",") + "}", nil
}
