package state_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tinehttp/tine/state"
)

func ExampleOpen() {
	store, err := state.Open("app", state.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	key := []byte("visits")
	for range 2 {
		count, err := store.Add(ctx, key, 1, 0)
		fmt.Println(count.Value, err)
	}
	text, found, err := store.Get(ctx, []byte("visits: "), key)
	fmt.Println(string(text), found, err)
	// Output:
	// 1 <nil>
	// 2 <nil>
	// visits: 2 true <nil>
}

// A lease lets one worker do a job. It expires if that worker dies.
func ExampleShared_SetIfAbsent() {
	store, err := state.Open("jobs", state.Options{Size: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	lease := []byte("report")
	me := []byte("worker 1")
	fmt.Println(store.SetIfAbsent(ctx, lease, me, time.Minute))
	fmt.Println(store.SetIfAbsent(ctx, lease, []byte("worker 2"), time.Minute))
	// A negative ttl removes the lease, but only if it is still ours.
	fmt.Println(store.CompareAndSwap(ctx, lease, me, nil, -1))
	// Output:
	// true <nil>
	// false <nil>
	// true <nil>
}

func ExampleCache_Fetch() {
	store, err := state.Open("pages", state.Options{})
	if err != nil {
		log.Fatal(err)
	}
	pages := state.NewCache(store, "html", time.Minute)
	for range 2 {
		page, err := pages.Fetch(context.Background(), nil, []byte("/about"), func(dst []byte) ([]byte, error) {
			fmt.Println("rendering")
			return append(dst, "<h1>About</h1>"...), nil
		})
		fmt.Println(string(page), err)
	}
	// Output:
	// rendering
	// <h1>About</h1> <nil>
	// <h1>About</h1> <nil>
}

func ExampleLimiter() {
	store, err := state.Open("limits", state.Options{})
	if err != nil {
		log.Fatal(err)
	}
	logins := state.NewLimiter(store, "login", 2, time.Hour)
	for range 3 {
		decision, err := logins.Allow(context.Background(), []byte("192.0.2.1"))
		fmt.Println(decision.Allowed, decision.Remaining, decision.RetryAfter.Round(time.Minute), err)
	}
	// Output:
	// true 1 0s <nil>
	// true 0 1h0m0s <nil>
	// false 0 1h0m0s <nil>
}
