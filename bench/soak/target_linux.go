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
	input         io.Writer
	replies       *bufio.Reader
	plain, secure string

	mu                                      sync.Mutex
	killed                                  map[int]bool
	lastKill                                time.Time
	reloads, answered, canceled, lostToKill int
	failures                                []error
}

func start(name string, workers int) (*target, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	t := &target{name: name, master: exec.Command(self, "-serve", strconv.Itoa(workers)), killed: map[int]bool{}}
	t.master.Env = append(os.Environ(), "TINE_RUN_DIR=off")
	t.master.Stderr = os.Stderr
	t.master.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	input, inputErr := t.master.StdinPipe()
	replies, repliesErr := t.master.StdoutPipe()
	if err := errors.Join(inputErr, repliesErr); err != nil {
		return nil, err
	}
	if err := t.master.Start(); err != nil {
		return nil, err
	}
	t.input = input
	t.replies = bufio.NewReader(replies)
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

// disrupt reloads the server and kills a worker in turn.
func (t *target) disrupt(ctx context.Context, every time.Duration) error {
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
		if !reload {
			workers := family[1:]
			t.kill(workers[rand.IntN(len(workers))])
		} else if err := t.reload(); err != nil {
			return err
		}
	}
}

func (t *target) reload() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reloads++
	return t.master.Process.Signal(syscall.SIGHUP)
}

// kill holds the lock, so that no request is judged between the kill and its record.
func (t *target) kill(worker int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := syscall.Kill(worker, syscall.SIGKILL); err != nil {
		return // it has ended by itself
	}
	t.killed[worker] = true
	t.lastKill = time.Now()
}

func (t *target) masterUsage() (u usage, _ error) {
	time.Sleep(settleTime)
	fmt.Fprintln(t.input)
	line, err := t.replies.ReadBytes('\n')
	if err != nil {
		return u, err
	}
	err = json.Unmarshal(line, &u)
	return u, err
}

func (t *target) workerUsage() (u usage, _ error) {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: requestTimeout}
	resp, err := client.Get("http://" + t.plain + "/usage")
	if err != nil {
		return u, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&u)
	return u, err
}

func (t *target) report() error {
	fmt.Printf("%s: %d reloads, %d kills; %d right answers, %d clients gave up, %d requests died with a worker, %d failed\n",
		t.name, t.reloads, len(t.killed), t.answered, t.canceled, t.lostToKill, len(t.failures))
	if t.answered == 0 {
		return fmt.Errorf("the %s server answered nothing", t.name)
	}
	return errors.Join(t.failures[:min(len(t.failures), 10)]...)
}
