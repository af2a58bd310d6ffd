package site

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
)

const ordersSize = 20 << 10

// Orders returns the answer of PathOrders: a little over 20 KiB of JSON, the same in every
// process. Like an API's list, it repeats its keys and words but not its numbers.
var Orders = sync.OnceValue(func() string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	placed := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	var orders []string
	for size := 0; size < ordersSize; {
		placed = placed.Add(time.Duration(random.IntN(7200)) * time.Second)
		first := pick("Ada", "Bruno", "Chen", "Dara", "Emeka", "Freya", "Goran", "Hana", "Imran", "Julia")
		last := pick("Almeida", "Becker", "Costa", "Dubois", "Eriksen", "Fujita", "Garcia", "Horvat")
		order := fmt.Sprintf(
			`{"id":%d,"reference":"%08x","placed":%q,"status":%q,"customer":{"name":"%s %s","email":"%s@example.com"},`+
				`"item":"%s %s","quantity":%d,"total":%.2f,"gift":%t}`,
			100_000+len(orders), random.Uint32(), placed.Format(time.RFC3339), pick("paid", "packed", "shipped", "returned"),
			first, last, strings.ToLower(first+"."+last),
			pick("Oak", "Steel", "Linen", "Glass", "Wool", "Copper"), pick("lamp", "chair", "shelf", "kettle", "blanket", "vase"),
			1+random.IntN(5), 500*random.Float64(), random.IntN(8) == 0)
		orders = append(orders, order)
		size += len(order) + len(",")
	}
	return "[" + strings.Join(orders, ",") + "]"
})
