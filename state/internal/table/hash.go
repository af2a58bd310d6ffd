package table

import (
	"encoding/binary"
	"math/bits"
)

// sipHash is SipHash-1-3. Without the secret, nobody can choose keys that share a
// bucket or a shard. The seeds of hash/maphash cannot be shared between processes.
func sipHash(secret *[2]uint64, data []byte) uint64 {
	a := secret[0] ^ 0x736f6d6570736575
	b := secret[1] ^ 0x646f72616e646f6d
	c := secret[0] ^ 0x6c7967656e657261
	d := secret[1] ^ 0x7465646279746573
	last := uint64(len(data)) << 56
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data)
		a, b, c, d = sipRound(a, b, c, d^word)
		a ^= word
	}
	for i, octet := range data {
		last |= uint64(octet) << (8 * i & 63)
	}
	a, b, c, d = sipRound(a, b, c, d^last)
	a, b, c, d = sipRound(a^last, b, c^0xff, d)
	a, b, c, d = sipRound(a, b, c, d)
	a, b, c, d = sipRound(a, b, c, d)
	return a ^ b ^ c ^ d
}

func sipRound(a, b, c, d uint64) (_, _, _, _ uint64) {
	a += b
	c += d
	b = bits.RotateLeft64(b, 13) ^ a
	d = bits.RotateLeft64(d, 16) ^ c
	a = bits.RotateLeft64(a, 32) + d
	c += b
	return a, bits.RotateLeft64(b, 17) ^ c, bits.RotateLeft64(c, 32), bits.RotateLeft64(d, 21) ^ a
}
