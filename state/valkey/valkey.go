// Package valkey is a [state.Store] on a Valkey server, which makes counters,
// caches and rate limits hold across machines.
//
//	store, err := valkey.Open("valkey://10.0.0.9:6379", valkey.Options{})
//
// While the server is away, calls fail quickly with [ErrUnavailable], and the
// store reconnects by itself. In a cluster that holds for each node and its keys.
// No call is ever sent twice.
package valkey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	driver "github.com/valkey-io/valkey-go"

	"github.com/tinehttp/tine/state"
)

const (
	// DefaultTimeout is what a zero Options.Timeout means.
	DefaultTimeout = time.Second
	// MaxValueBytes is the length of the longest value, as Valkey has it by default.
	MaxValueBytes = 512 << 20

	bufferSize = 64 << 10
)

var (
	// ErrUnavailable means that the server cannot be reached, does not let the
	// store in, or did not answer in time. A write that fails with it, or with
	// its context's error, may still have taken effect.
	ErrUnavailable = errors.New("valkey: the server is unavailable")
	// ErrClosed is returned by a call after Close.
	ErrClosed = errors.New("valkey: the store is closed")
)

// Options are the settings of a [Store].
type Options struct {
	// Prefix goes before every key, so that services can share a server.
	Prefix string

	// Timeout limits each call, connecting included. Zero means DefaultTimeout.
	Timeout time.Duration

	// Configure, if set, can change the options of valkey-go last, for what a URL cannot
	// say: a private CA, or credentials that change. It must not set ConnLifetime, under
	// which valkey-go sends a call again.
	Configure func(*driver.ClientOption)
}

// Store is a [state.Store] on Valkey. Make one with [Open].
type Store struct {
	prefix string
	link   *link
}

var (
	_ state.Store        = (*Store)(nil)
	_ state.EventCounter = (*Store)(nil)
)

// Open returns the store at address, which is a URL such as
// valkey://user:password@host:6379/0, valkeys://host for TLS, or unix:///path.
//
// It fails only on bad settings. The first call connects, so a prefork master
// holds no connection, and a program can start while the server is away.
func Open(address string, options Options) (*Store, error) {
	config, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	if options.Timeout < 0 {
		return nil, fmt.Errorf("valkey: negative Timeout: %v", options.Timeout)
	}
	timeout := cmp.Or(options.Timeout, DefaultTimeout)
	config.Dialer.Timeout = cmp.Or(config.Dialer.Timeout, timeout)
	config.ConnWriteTimeout = cmp.Or(config.ConnWriteTimeout, timeout)
	config.DisableRetry = true
	config.DisableCache = true
	// Otherwise one caller's deadline would cut the connection under the others.
	config.AlwaysPipelining = true
	// There is a worker for each core, so one small connection is enough for each.
	config.PipelineMultiplex = -1
	config.ReadBufferEachConn = bufferSize
	config.WriteBufferEachConn = bufferSize
	if options.Configure != nil {
		options.Configure(&config)
	}
	if config.ConnLifetime != 0 {
		return nil, errors.New("valkey: ConnLifetime could make a call take effect twice")
	}
	return &Store{prefix: options.Prefix, link: newLink(config, timeout)}, nil
}

// parseURL keeps anything that may be part of a password out of its errors. A bare /, ? or
// # in a password ends the host early, and leaves the @ later in the URL.
func parseURL(address string) (config driver.ClientOption, err error) {
	const want = "valkey: want a URL such as valkey://:password@host:6379"
	u, err := url.Parse(address)
	if err != nil || u.Host != "" && strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return config, errors.New(want + ", with the password percent-encoded")
	}
	config, err = driver.ParseURL(address)
	if err != nil {
		err = fmt.Errorf("%s: %w", want, err)
	}
	return config, err
}

// Close ends the connection. Calls that are under way may fail.
func (s *Store) Close() error {
	s.link.close()
	return nil
}

// Ping returns nil if the server answers, for a program that would rather not
// start with a wrong address or password. In a cluster, any one node will do.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.link.call(ctx, nil, ping)
	return err
}

// Get implements [state.Store].
func (s *Store) Get(ctx context.Context, dst, key []byte) (value []byte, found bool, err error) {
	reply, err := s.call(ctx, key, nil, func(ctx context.Context, c driver.Client, key string) driver.ValkeyResult {
		return c.Do(ctx, c.B().Get().Key(key).Build())
	})
	if err != nil || reply.IsNil() {
		return dst, false, err
	}
	text, err := reply.ToString()
	return append(dst, text...), err == nil, err
}

// Set implements [state.Store].
func (s *Store) Set(ctx context.Context, key, value []byte, ttl time.Duration) error {
	_, err := s.call(ctx, key, value, func(ctx context.Context, c driver.Client, key string) driver.ValkeyResult {
		switch {
		case ttl < 0:
			return c.Do(ctx, c.B().Del().Key(key).Build())
		case ttl == 0:
			return c.Do(ctx, c.B().Set().Key(key).Value(string(value)).Build())
		}
		return c.Do(ctx, c.B().Set().Key(key).Value(string(value)).PxMilliseconds(milliseconds(ttl)).Build())
	})
	return err
}

// SetIfAbsent implements [state.Store].
func (s *Store) SetIfAbsent(ctx context.Context, key, value []byte, ttl time.Duration) (stored bool, err error) {
	return s.writeIf(ctx, key, value, ttl)
}

// CompareAndSwap implements [state.Store].
func (s *Store) CompareAndSwap(ctx context.Context, key, old, value []byte, ttl time.Duration) (swapped bool, err error) {
	if len(old) > MaxValueBytes {
		return false, nil
	}
	return s.writeIf(ctx, key, value, ttl, string(old))
}

// writeScript takes a value, a ttl and the old value, or none for an absent key.
var writeScript = driver.NewLuaScript(`
if redis.call('GET', KEYS[1]) ~= (ARGV[3] or false) then return 0 end
if ARGV[2] == '-1' then redis.call('DEL', KEYS[1])
elseif ARGV[2] == '0' then redis.call('SET', KEYS[1], ARGV[1])
else redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return 1`)

func (s *Store) writeIf(ctx context.Context, key, value []byte, ttl time.Duration, old ...string) (bool, error) {
	return boolReply(s.call(ctx, key, value, func(ctx context.Context, c driver.Client, key string) driver.ValkeyResult {
		return writeScript.Exec(ctx, c, []string{key}, append([]string{string(value), decimal(milliseconds(ttl))}, old...))
	}))
}

// addScript takes a delta and a ttl. It reads the sum back as text, because a
// number in Lua has only 53 bits.
var addScript = driver.NewLuaScript(`
local new = redis.call('EXISTS', KEYS[1]) == 0
if new and ARGV[2] == '-1' then return {ARGV[1], -2} end
redis.call('INCRBY', KEYS[1], ARGV[1])
local sum = redis.call('GET', KEYS[1])
if new and ARGV[2] ~= '0' then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return {sum, redis.call('PTTL', KEYS[1])}`)

// keyIsGone is what PTTL gives for a counter that had run out from the start.
const keyIsGone = -2

// Add implements [state.Store].
func (s *Store) Add(ctx context.Context, key []byte, delta int64, ttl time.Duration) (state.Count, error) {
	reply, err := s.call(ctx, key, nil, func(ctx context.Context, c driver.Client, key string) driver.ValkeyResult {
		return addScript.Exec(ctx, c, []string{key}, []string{decimal(delta), decimal(milliseconds(ttl))})
	})
	if err != nil {
		return state.Count{}, err
	}
	pair, err := reply.AsIntSlice()
	if err != nil || len(pair) != 2 {
		return state.Count{}, fmt.Errorf("valkey: the answer to Add is no pair of numbers: %s", reply.String())
	}
	return countOf(pair[0], pair[1], ttl), nil
}

// countOf takes the answer of PTTL as left.
func countOf(sum, left int64, ttl time.Duration) state.Count {
	count := state.Count{Value: sum}
	if left >= 0 { // zero is a counter's last millisecond, not for ever
		count.TTL = time.Duration(min(max(left, 1), maxMilliseconds)) * time.Millisecond
	} else if left == keyIsGone {
		count.TTL = ttl
	}
	return count
}

// Delete implements [state.Store].
func (s *Store) Delete(ctx context.Context, key []byte) (found bool, err error) {
	return boolReply(s.call(ctx, key, nil, func(ctx context.Context, c driver.Client, key string) driver.ValkeyResult {
		return c.Do(ctx, c.B().Del().Key(key).Build())
	}))
}

// call gives send the key with its prefix. A command must hold copies only: one
// whose caller has given up may be written later.
func (s *Store) call(ctx context.Context, key, value []byte,
	send func(context.Context, driver.Client, string) driver.ValkeyResult,
) (driver.ValkeyMessage, error) {
	if len(key) > state.MaxKeyBytes || len(value) > MaxValueBytes {
		return driver.ValkeyMessage{}, state.ErrTooLarge
	}
	name := s.prefix + string(key)
	return s.link.call(ctx, &name, func(ctx context.Context, c driver.Client) driver.ValkeyResult {
		return send(ctx, c, name)
	})
}

func boolReply(reply driver.ValkeyMessage, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	return reply.AsBool()
}

// translateError converts an error reply to an error of package state.
func translateError(refusal *driver.ValkeyError) error {
	switch text := refusal.Error(); {
	case strings.Contains(text, "not an integer"):
		return state.ErrNotInteger
	case strings.Contains(text, "would overflow"):
		return state.ErrOverflow
	case strings.HasPrefix(text, "OOM "):
		return fmt.Errorf("%w: Valkey is at its maxmemory", state.ErrFull)
	case refusal.IsLoading(), refusal.IsClusterDown(), refusal.IsTryAgain(), isFromReplica(refusal):
		return fmt.Errorf("%w: %w", ErrUnavailable, refusal)
	}
	return fmt.Errorf("valkey: %w", refusal)
}

func isFromReplica(refusal *driver.ValkeyError) bool {
	return strings.HasPrefix(refusal.Error(), "READONLY ")
}

const maxMilliseconds = int64(1<<63-1) / int64(time.Millisecond)

// milliseconds rounds a ttl up, and gives -1 for one that has run out.
func milliseconds(ttl time.Duration) int64 {
	if ttl <= 0 {
		return int64(max(ttl, -1))
	}
	return (ttl - 1).Milliseconds() + 1
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
