//go:build unix

package worker

import (
	"context"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func obtainRegion(name string, size int) (*Region, error) {
	var fd int
	var err error
	switch {
	case masterErr != nil:
		err = masterErr
	case masterConn != nil:
		fd, err = askRegion(name, size)
	default:
		fd, err = anonymousFile(name, size)
	}
	if err != nil {
		return nil, err
	}
	return mapRegion(fd)
}

// mapRegion takes over fd, and closes it after an error.
func mapRegion(fd int) (*Region, error) {
	var stat unix.Stat_t
	var memory []byte
	err := os.NewSyscallError("fstat", unix.Fstat(fd, &stat))
	if err == nil && stat.Size > maxRegionBytes {
		err = errors.New("too large for a " + strconv.Itoa(strconv.IntSize) + "-bit program")
	}
	if err == nil {
		memory, err = unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		err = os.NewSyscallError("mmap", err)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &Region{Bytes: memory, FD: fd}, nil
}

func askRegion(name string, size int) (int, error) {
	answer, err := masterConn.Call(context.Background(), Message{Kind: WantRegion, Name: name, Size: int64(size)})
	if err != nil {
		return -1, err
	}
	if len(answer.Files) == 0 {
		return -1, unix.EMFILE
	}
	return answer.Files[0], nil
}

// AnswerRegion is a master's reply to [WantRegion].
func AnswerRegion(want Message) Message {
	r, err := OpenRegion(want.Name, int(min(want.Size, maxRegionBytes)))
	if err != nil {
		return Message{Kind: Answer, ID: want.ID, Error: ErrorText(errors.Unwrap(err))} // the worker adds the name
	}
	return Message{Kind: Answer, ID: want.ID, Files: []int{r.FD}}
}
