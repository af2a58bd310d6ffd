package uring

// The kernel's interface, from io_uring_setup(2) and io_uring_enter(2). Fields that this
// package leaves zero have no name.

const (
	setupSubmitAll    = 1 << 7  // an operation that fails does not keep back the next
	setupNoIndexArray = 1 << 16 // the submissions are a ring themselves; since Linux 6.6

	enterGetEvents = 1

	offsetRings       = 0
	offsetSubmissions = 0x10000000

	opSend    = 26
	opReceive = 27
)

// params is struct io_uring_params. Its two parts hold offsets into the mapping of the rings.
type params struct {
	_          [2]uint32
	flags      uint32
	_          [7]uint32
	submission struct {
		_    uint32
		tail uint32
		_    [8]uint32
	}
	completion struct {
		head, tail uint32
		_          [3]uint32
		array      uint32
		_          [4]uint32
	}
}

// submission is struct io_uring_sqe.
type submission struct {
	opcode   uint8
	_        [3]uint8
	fd       int32
	_        uint64
	address  uint64
	length   uint32
	msgFlags uint32
	userData uint64
	_        [3]uint64
}

// completion is struct io_uring_cqe.
type completion struct {
	userData uint64
	value    int32 // a count of bytes, or a negated errno
	_        uint32
}
