package procfs

import "testing"

func TestParseStatWithAnAwkwardName(t *testing.T) {
	pid, parent, err := parseStat([]byte("412 (a) R 7 (b) S 99 412 412 0 -1\n"))
	if pid != 412 || parent != 99 || err != nil {
		t.Errorf("got %d, %d, %v; want 412, 99", pid, parent, err)
	}
}

func TestRunTimeCountsNewThreadsAndNoticesLostOnes(t *testing.T) {
	before := RunTimes{"a": 10, "b": 20}
	if spent, err := (RunTimes{"a": 15, "b": 20, "c": 7}).Since(before); spent != 12 || err != nil {
		t.Errorf("with a new thread: got %v, %v; want 12ns", spent, err)
	}
	if _, err := (RunTimes{"a": 100}).Since(before); err == nil {
		t.Error("a lost thread went unnoticed")
	}
}
