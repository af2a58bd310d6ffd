package table

import "testing"

// The sums are CPython's, whose hash of bytes is SipHash-1-3, under PYTHONHASHSEED=1.
func TestSipHash(t *testing.T) {
	secret := [2]uint64{0xaed66ce184be2329, 0xebe9bbf1f1499052}
	for n, want := range map[int]uint64{
		1:   0xecd3e5afcecda4b9,
		7:   0xfd15e78052a69ddf,
		8:   0xc0b5739e7e28dd01,
		9:   0x208a1a5a0cbbf778,
		15:  0xfa87985f39e97a53,
		16:  0x12e9d283f9f37002,
		63:  0x542052345bc68274,
		255: 0x523ab5ebe2e15f94,
	} {
		data := make([]byte, n)
		for i := range data {
			data[i] = byte(i)
		}
		if got := sipHash(&secret, data); got != want {
			t.Errorf("%d bytes: got %#x, want %#x", n, got, want)
		}
	}
}

func TestKeysThatShareAShardInOneTableSpreadInAnother(t *testing.T) {
	studied := newTable(t, 4<<20)
	attacked := newTable(t, 4<<20)
	counts := map[uint32]int{}
	for i, n := 0, 0; n < 1600; i++ {
		if s, _ := studied.locate(keyOf(i)); s.index == 0 {
			s, _ = attacked.locate(keyOf(i))
			counts[s.index]++
			n++
		}
	}
	for index, n := range counts {
		if n > 200 {
			t.Errorf("shard %d of %d got %d of 1600 keys", index, len(attacked.shards), n)
		}
	}
}
