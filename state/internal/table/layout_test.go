package table

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// A live master may hold a table of version 1 while a later release opens it. If
// one of these tests fails, undo the change or give the layout a new version.

func TestFieldsOfVersion1(t *testing.T) {
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[header](): "format@0 size@8 secret@16 tickets@32 pool@128 /256",
		reflect.TypeFor[pool]():   "lock@0 lent@4 /128",
		reflect.TypeFor[undo]():   "place@0 old@8 /16",
		reflect.TypeFor[entry]():  "expires@0 number@8 hash@16 next@20 older@24 newer@28 valueLen@32 keyLen@36 kind@38 wasRead@39 /40",
		reflect.TypeFor[shardState](): "lock@0 journalLen@8 spare@12 front@16 back@20 entries@24 evictions@32 refusals@40 takeovers@48 " +
			"reservedUntil@56 spareCount@128 queuedBlocks@132 frontSince@136 rootBound@144 journal@256 /1536",
	} {
		got := ""
		for field := range typ.Fields() {
			if field.Name != "_" {
				got += fmt.Sprintf("%s@%d ", field.Name, field.Offset)
			}
		}
		got += fmt.Sprint("/", typ.Size())
		if got != want {
			t.Errorf("%v:\n got %s\nwant %s", typ, got, want)
		}
	}
}

func TestGeometryOfVersion1(t *testing.T) {
	for size, want := range map[int]string{
		MinSize:    "{1 512 457 256 1792 2816 4864 6784}",
		10_000_001: "{32 2048 72402 256 49408 180480 442624 732288}",
		64 << 20:   "{64 8192 483820 256 98560 1147136 3244288 5179648}",
		1 << 30:    "{64 131072 7752358 256 98560 16875776 50430208 81439744}",
	} {
		if got := fmt.Sprint(geometryOf(size)); got != want {
			t.Errorf("%d bytes: got %s, want %s", size, got, want)
		}
	}
}

func TestOpenLeavesAnUnknownLayoutAlone(t *testing.T) {
	for want, h := range map[string]header{
		"has version 2 and this program reads version 1": {format: magic | 2<<versionShift},
		"holds something else":                           {format: 1},
		"made for 70000 bytes":                           {format: format, size: 70000},
	} {
		memory := zeroed(MinSize)
		*at[header](memory, 0) = h
		if _, err := Open(memory, -1); !errors.Is(err, ErrLayout) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if *at[header](memory, 0) != h {
			t.Errorf("%s: the header has changed", want)
		}
	}
}

// These are all the states in which a process can die while it opens a new table.
func TestOpenFinishesWhatAnotherBegan(t *testing.T) {
	for _, h := range []header{
		{format: format},
		{format: format, size: MinSize},
		{format: format, size: MinSize, secret: [2]uint64{7}},
		{format: format, size: MinSize, secret: [2]uint64{7, 9}},
		{format: format, size: MinSize, secret: [2]uint64{7, 9}, tickets: 1},
	} {
		memory := zeroed(MinSize)
		*at[header](memory, 0) = h
		first, err := Open(memory, -1)
		check(t, err)
		second, err := Open(memory, -1)
		check(t, err)
		check(t, set(first, keyOf(0), nil, WriteOptions{}))
		if !has(t, second, keyOf(0)) || first.secret[1] == 0 || first.self.ticket == second.self.ticket {
			t.Errorf("after %x: secrets %x and %x", h.secret, first.secret, second.secret)
		}
	}
}
