package valkey

import (
	"context"
	"fmt"
	"time"

	driver "github.com/valkey-io/valkey-go"

	"github.com/tinehttp/tine/state"
)

// Valkey has one eviction policy for all keys. So a counter that is created on a nearly
// full server is added to a queue, and adding to a full queue deletes the oldest counter.
// These steps run only during a flood of keys.

// queueKey is the queue of the counters that may be dropped. No limiter's key is like it.
const queueKey = "limit:queue"

// eventScript takes a window. Its third result is 0, unless the counter is new and the
// server three quarters full. Then it is the queue's length: one place for each 8 KiB
// of memory, of which a counter and its place take an eighth at most.
var eventScript = driver.NewLuaScript(`
local new = redis.call('EXISTS', KEYS[1]) == 0
local sum, places = redis.call('INCRBY', KEYS[1], 1), 0
if new then
	redis.call('PEXPIRE', KEYS[1], ARGV[1])
	local info = redis.pcall('INFO', 'memory')
	if type(info) == 'string' then
		local function field(name)
			local _, colon = string.find(info, name .. ':', 1, true)
			return colon and tonumber(string.match(info, '%d+', colon)) or 0
		end
		local size = field('maxmemory')
		if size == 0 then size = field('total_system_memory') end
		if field('used_memory') > size * 3 / 4 then places = math.floor(size / 8192) end
	end
end
return {sum, redis.call('PTTL', KEYS[1]), places}`)

// enqueueScript takes a key, its window and the queue's length, and returns the key to
// drop, if any. The queue is a sorted set, so that a key's earlier window leaves no
// place behind that would drop its present one. It lives as long as its longest window.
var enqueueScript = driver.NewLuaScript(`
local last = redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2] or 0
redis.call('ZADD', KEYS[1], last + 1, ARGV[1])
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[2]) then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
if redis.call('ZCARD', KEYS[1]) > tonumber(ARGV[3]) then return redis.call('ZPOPMIN', KEYS[1])[1] end
return false`)

// CountEvent implements [state.EventCounter]. The server is full at its maxmemory, or
// without one at its machine's memory.
func (s *Store) CountEvent(ctx context.Context, key []byte, window time.Duration) (state.Count, error) {
	ttl := decimal(milliseconds(window))
	reply, err := s.call(ctx, key, nil, func(ctx context.Context, c driver.Client, key string) driver.ValkeyResult {
		return eventScript.Exec(ctx, c, []string{key}, []string{ttl})
	})
	if err != nil {
		return state.Count{}, err
	}
	numbers, err := reply.AsIntSlice()
	if err != nil || len(numbers) != 3 {
		return state.Count{}, fmt.Errorf("valkey: the answer to CountEvent is not three numbers: %s", reply.String())
	}
	if places := numbers[2]; places > 0 {
		// A client that hangs up must not keep its counter out of the queue.
		s.enqueue(context.WithoutCancel(ctx), string(key), ttl, places)
	}
	return countOf(numbers[0], numbers[1], window), nil
}

// enqueue ignores failures: the event has been counted, and the counter expires anyway.
func (s *Store) enqueue(ctx context.Context, key, ttl string, places int64) {
	reply, err := s.call(ctx, []byte(queueKey), nil, func(ctx context.Context, c driver.Client, queue string) driver.ValkeyResult {
		return enqueueScript.Exec(ctx, c, []string{queue}, []string{key, ttl, decimal(places)})
	})
	if err != nil {
		return
	}
	if oldest, err := reply.ToString(); err == nil {
		_, _ = s.Delete(ctx, []byte(oldest))
	}
}
