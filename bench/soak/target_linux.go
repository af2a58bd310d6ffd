package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/tinehttp/tine/bench/internal/procfs"
)

// settleTime is more than a server takes to drain its old workers and close what its clients have left.
const settleTime = 3 * time.Second

// A target is a running server, and what has happened to it.
type target struct {
	name          string
	master        *exec.Cmd
	ask           io.Writer
	replies       *bufio.Reader
	plain, secure string

	mu                                   sync.Mutex
	killed                               map[int]bool
	lastKill                             time.Time
	reloads, answered, vanished, excused int
	failures                             []error
}

func start(name string, workers int) (*target, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	t := &target{name: name, master: exec.Command(self, "-serve", strconv.Itoa(workers)), killed: map[int]bool{}}
	t.master.Env, t.master.Stderr = append(os.Environ(), "TINE_RUN_DIR=off"), os.Stderr
	t.master.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	ask, askErr := t.master.StdinPipe()
	replies, repliesErr := t.master.StdoutPipe()
	if err := errors.Join(askErr, repliesErr, t.master.Start()); err != nil {
		return nil, err
	}
	t.ask, t.replies = ask, bufio.NewReader(replies)
	if _, err := fmt.Fscanln(t.replies, &t.plain, &t.secure); err != nil {
		t.stop()
		return nil, fmt.Errorf("start the %s server: %w", name, err)
	}
	return t, nil
}

func (t *target) stop() {
	_ = t.master.Process.Signal(syscall.SIGTERM) // it may have ended
	_ = t.master.Wait()
}

// trouble reloads the server and kills a worker in turn.
func (t *target) trouble(ctx context.Context, every time.Duration) error {
	for reload := true; ; reload = !reload {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(every):
		}
		family, err := procfs.Family(t.master.Process.Pid)
		if err != nil || len(family) < 2 {
			return errors.Join(errors.New("the server has no workers"), err)
		}
		t.mu.Lock()
		if reload {
			t.reloads++
			err = t.master.Process.Signal(syscall.SIGHUP)
		} else if victim := family[1+rand.IntN(len(family)-1)]; syscall.Kill(victim, syscall.SIGKILL) == nil {
			t.killed[victim], t.lastKill = true, time.Now()
		}
		t.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (t *target) masterVitals() (v vitals, _ error) {
	time.Sleep(settleTime)
	fmt.Fprintln(t.ask)
	line, err := t.replies.ReadBytes('\n')
	return v, errors.Join(err, json.Unmarshal(line, &v))
}

func (t *target) workerVitals() (v vitals, _ error) {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	resp, err := client.Get("http://" + t.plain + "/vitals")
	if err != nil {
		return v, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&v)
	return v, err
}

func (t *target) report() error {
	fmt.Printf("%s: %d reloads, %d kills; %d right answers, %d clients vanished, %d requests died with a worker, %d failed\n",
		t.name, t.reloads, len(t.killed), t.answered, t.vanished, t.excused, len(t.failures))
	if t.answered == 0 {
		return fmt.Errorf("the %s server answered nothing", t.name)
	}
	return errors.Join(t.failures[:min(len(t.failures), 10)]...)
}
