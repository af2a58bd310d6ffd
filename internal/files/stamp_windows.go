package files

import (
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// basicInfo is FILE_BASIC_INFO.
type basicInfo struct {
	_       [3]int64 // the times of creation, access and writing
	changed windows.Filetime
	_       [2]uint32 // the attributes, and padding
}

// stampOf needs an open file, since a FileInfo has no change time here.
func stampOf(handle fs.File, _ fs.FileInfo) stamp {
	file, ok := handle.(*os.File)
	if !ok {
		return stamp{}
	}
	h := windows.Handle(file.Fd())
	var id windows.ByHandleFileInformation
	if windows.GetFileInformationByHandle(h, &id) != nil {
		return stamp{}
	}
	s := stamp{device: uint64(id.VolumeSerialNumber), inode: uint64(id.FileIndexHigh)<<32 | uint64(id.FileIndexLow)}
	basic := new(basicInfo)
	err := windows.GetFileInformationByHandleEx(h, windows.FileBasicInfo, (*byte)(unsafe.Pointer(basic)), uint32(unsafe.Sizeof(*basic)))
	if err == nil && basic.changed != (windows.Filetime{}) { // FAT has none
		s.changed = basic.changed.Nanoseconds()
	}
	return s
}
