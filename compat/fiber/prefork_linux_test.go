package fiber

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp/reuseport"
)

const addressVariable = "COMPAT_FIBER_ADDRESS"

func TestMain(m *testing.M) {
	address := os.Getenv(addressVariable)
	if address == "" {
		os.Exit(m.Run())
	}
	app := fiber.New(fiber.Config{Prefork: true, DisableStartupMessage: true})
	app.Get("/", func(c *fiber.Ctx) error {
		return c.SendString(fmt.Sprintf("%d %T", os.Getppid(), c.Context().Conn()))
	})
	app.Hooks().OnListen(func(fiber.ListenData) error {
		_, err := fmt.Println("forked")
		return err
	})
	log.Fatal(app.Listen(address))
}

func TestWorkersOfV2ServeOnTheEventLoop(t *testing.T) {
	ln, err := reuseport.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ln.Close()
	master := exec.Command(os.Args[0])
	master.Env = append(os.Environ(), addressVariable+"="+ln.Addr().String(), "GOMAXPROCS=2", "TINE_RUN_DIR=off")
	master.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	master.Stderr = os.Stderr
	out, err := master.StdoutPipe()
	if err != nil || master.Start() != nil {
		t.Fatal("cannot start the master")
	}
	defer func() {
		_ = syscall.Kill(-master.Process.Pid, syscall.SIGKILL) // this master leaves its workers behind
		_ = master.Wait()
	}()
	if !bufio.NewScanner(out).Scan() {
		t.Fatal("the master has ended")
	}

	// Fiber v2 does not tell when a worker listens.
	resp, err := http.Get("http://" + ln.Addr().String())
	for deadline := time.Now().Add(20 * time.Second); err != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		resp, err = http.Get("http://" + ln.Addr().String())
	}
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != fmt.Sprint(master.Process.Pid, " *engine.Conn") {
		t.Errorf("got %q from a child of %d", body, master.Process.Pid)
	}
}
