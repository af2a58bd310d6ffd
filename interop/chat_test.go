//go:build unix

package interop

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tinehttp/tine/internal/example"
)

// browser starts a headless Chromium that can reach nothing but 127.0.0.1.
func browser(t *testing.T, more ...chromedp.ExecAllocatorOption) context.Context {
	ctx, stop := chromedp.NewExecAllocator(boundedContext(t), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], more, []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program(t, "chromium", "chromium", "chromium-browser", "google-chrome")),
		chromedp.NoSandbox, // which containers lack
		chromedp.StartTimeout(time.Minute),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})...)
	t.Cleanup(stop)
	return ctx
}

type tab struct {
	ctx context.Context
	t   *testing.T
}

func openTab(parent context.Context, t *testing.T, url string) tab {
	ctx, stop := chromedp.NewContext(parent)
	t.Cleanup(stop)
	opened := tab{ctx, t}
	opened.do(chromedp.Navigate(url))
	return opened
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// await returns the value of a JavaScript expression once it is a string that is not empty.
func (b tab) await(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Poll[string](expression, chromedp.WithPollingMutation()))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// worker waits until the page is connected to a worker other than these.
func (b tab) worker(not1, not2 string) string {
	b.t.Helper()
	return b.await(fmt.Sprintf(`document.getElementById("status").textContent.match(/worker (\d+)/)?.slice(1).find(pid => pid != %q && pid != %q)`, not1, not2))
}

func (b tab) say(text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.ID("text"), text+"\r"))
}

func (b tab) expect(count int, want string) {
	b.t.Helper()
	got := b.await(fmt.Sprintf(`(items => items.length >= %d && items.map(li => li.textContent).join("|"))([...document.querySelectorAll("li")])`, count))
	if got != want {
		b.t.Errorf("the page shows %q, want %q", got, want)
	}
}

func TestChromiumChatsAcrossWorkersAndAReload(t *testing.T) {
	chromium := browser(t)
	server := must(example.Start(context.Background(), t.Output(), t.TempDir(), "websocket", "-workers", "2"))
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	ada := openTab(chromium, t, server.URL)
	bob := openTab(ada.ctx, t, server.URL)
	first := ada.worker("", "")
	second := bob.worker("", "")
	for ; first == second; second = bob.worker("", "") { // patiently bounds it
		bob.do(chromedp.Navigate(server.URL))
	}

	ada.say("<b>hello</b>")
	bob.expect(1, "<b>hello</b>")
	bob.say("hi")
	ada.expect(2, "<b>hello</b>|hi")

	must(chromedp.Run(ada.ctx, chromedp.Evaluate[bool](`
		window.statuses = [];
		new MutationObserver(changes => statuses.push(...changes.map(change => change.addedNodes[0].textContent)))
			.observe(document.getElementById("status"), {childList: true});
		true`)))
	if err := server.Reload(); err != nil {
		t.Fatal(err)
	}
	ada.worker(first, second)
	bob.worker(first, second)
	if got := ada.await(`statuses[0]`); got != "Reconnecting after status 1001" {
		t.Errorf("on the reload, the page said %q", got)
	}
	ada.say("again")
	ada.expect(3, "<b>hello</b>|hi|again")
	bob.expect(3, "<b>hello</b>|hi|again")
}
