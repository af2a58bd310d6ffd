package prefork

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/worker"
)

func TestWorkerHasOnePAndTheMastersArguments(t *testing.T) {
	t.Parallel()
	cmd := command("-workers=0", "--", "two words", "")
	a := launch(t, cmd).ready()
	if want := usableCPUs(); len(a.workers) != want || len(children(a.master())) != want {
		t.Errorf("workers %v, want %d", a.workers, want)
	}
	a.expect("/about", "true 1 [app -workers=0 -- two words ]")
}

func TestWorkersSubprocessIsOrdinary(t *testing.T) {
	t.Parallel()
	for _, procs := range []string{"", "3"} {
		cmd := command("-workers=1", "-fault=early-subprocess")
		cmd.Env = append(os.Environ(), "GOMAXPROCS="+procs, worker.Mark+"=0")
		a := launch(t, cmd).ready()
		want := "child=false GOMAXPROCS=" + procs + " sockets=0"
		a.awaitLog("subprocess: "+want, 1)
		a.expect("/subprocess", want)
	}
}

func TestWorkersDrainWhenTheMasterDies(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		a := serve(t, mode)
		finish := a.hold()
		a.signal(a.master(), syscall.SIGKILL)
		a.awaitLog("shutdown", 2)
		finish()
		a.expectExit(-1)
		a.awaitLog("worker returned <nil>", 2)
		must(net.Listen("tcp", a.addr)).Close()
	})
}

func TestOrphanExitsWhateverItsProgramDoes(t *testing.T) {
	t.Parallel()
	gate := filepath.Join(t.TempDir(), "gate")
	must(os.Create(gate)).Close()
	starting := launch(t, command("-workers=1", "-grace=50ms", "-gate", gate))
	starting.replacement(nil)
	lingering := serve(t, "-workers=1", "-grace=50ms", "-fault=linger")
	lingering.hold()
	for _, a := range []*app{starting, lingering} {
		a.signal(a.master(), syscall.SIGKILL)
	}
	starting.expectExit(-1)
	lingering.expectExit(-1)
	lingering.awaitLog("requests were still open after the grace period", 1)
}

func TestWorkerStoppedAloneIsReplacedWhileItDrains(t *testing.T) {
	t.Parallel()
	a := serve(t, "-workers=1", "-reuseport")
	finish := a.hold()
	a.signal(a.workers[0], syscall.SIGTERM)
	pid := strconv.Itoa(a.replacement(a.workers))
	await(t, "the new worker to answer", func() bool { return a.get("/pid") == pid })
	finish()
	a.stop()
}

// underTest starts one worker with this test as its master.
func underTest(t *testing.T) (*app, *osProcess) {
	sockets := must(openSockets("tcp", "127.0.0.1:0", false, 1))
	defer sockets.closeSockets()
	program := must(thisProgram())
	program.args = command().Args
	p := must(program.start(sockets.fd(0), worker.Message{Kind: worker.Assign, Version: worker.Version, Workers: 1, Grace: patience}))
	t.Cleanup(p.kill)
	return &app{T: t, network: "tcp", addr: sockets.addr.String()}, p
}

func TestWorkerOutlivesTheThreadThatStartedIt(t *testing.T) {
	t.Parallel()
	var a *app
	var p *osProcess
	var thread int
	for p == nil {
		started := make(chan struct{})
		go func() {
			defer close(started)
			runtime.LockOSThread() // and never unlock, which ends any thread but the first
			if thread = unix.Gettid(); thread != os.Getpid() {
				a, p = underTest(t)
			}
		}()
		<-started
	}
	await(t, "the thread to end", func() bool { return !exists(fmt.Sprint("/proc/self/task/", thread)) })
	for _, want := range []worker.Kind{worker.Hello, worker.Ready} {
		if m, err := p.control.Receive(); m.Kind != want {
			t.Fatalf("got %+v, %v; want %s", m, err, want)
		}
	}
	a.expect("/", "ok")
	p.control.Close()
	if e := p.wait(); e.err != nil {
		t.Error(e.err)
	}
}

func TestMasterDiesBeforeTheWorkerWatches(t *testing.T) {
	t.Parallel()
	_, p := underTest(t)
	p.control.Close()
	if e := p.wait(); e.err != nil {
		t.Error(e.err)
	}
}

func TestWorkerRefusesAnUnknownProtocol(t *testing.T) {
	t.Parallel()
	control, fd, err := worker.Pair()
	if err != nil {
		t.Fatal(err)
	}
	defer control.Close()
	if err := control.Send(worker.Message{Kind: worker.Assign, Version: worker.Version + 1}); err != nil {
		t.Fatal(err)
	}
	cmd := command()
	cmd.Env = append(os.Environ(), worker.Mark+"=1")
	cmd.ExtraFiles = []*os.File{nil, os.NewFile(uintptr(fd), "control")}
	defer cmd.ExtraFiles[1].Close()
	a := launch(t, cmd)
	a.expectExit(1)
	a.awaitLog("restart the master", 1)
}

func TestMarkedProcessWithoutAMaster(t *testing.T) {
	t.Parallel()
	t.Run("serves descriptor 3", func(t *testing.T) {
		ln := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		defer ln.Close()
		cmd := command()
		cmd.Env = append(os.Environ(), worker.Mark+"=1")
		cmd.ExtraFiles = []*os.File{must(ln.File())}
		defer cmd.ExtraFiles[0].Close()
		a := launch(t, cmd)
		a.addr = ln.Addr().String()
		a.expect("/pid", strconv.Itoa(a.master()))
		a.stop()
	})
	t.Run("binds by itself", func(t *testing.T) {
		a := serve(t, "-fault=late-mark")
		a.expect("/pid", strconv.Itoa(a.master()))
		a.stop()
	})
}
