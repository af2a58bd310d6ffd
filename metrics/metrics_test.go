package metrics

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/stats"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// parse reads text as Prometheus does, and returns its values by series.
func parse(t *testing.T, text string) map[string]float64 {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	if problems := must(promlint.New(strings.NewReader(text)).Lint()); len(problems) > 0 {
		t.Errorf("promlint: %v", problems)
	}
	values := make(map[string]float64)
	for _, sample := range must(expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)) {
		series := sample.Metric.String()
		if _, twice := values[series]; twice {
			t.Errorf("%s appears twice", series)
		}
		values[series] = float64(sample.Value)
	}
	var byClass float64
	for _, class := range classNames {
		byClass += values["tine_requests_total"+label("class", class)]
	}
	if count := values["tine_request_duration_seconds_count"]; count != byClass || count != values[`tine_request_duration_seconds_bucket{le="+Inf"}`] {
		t.Errorf("the counts of requests differ in\n%s", text)
	}
	return values
}

func scrape(t *testing.T) map[string]float64 {
	t.Helper()
	var ctx tine.RequestCtx
	Handler(&ctx)
	if got := string(ctx.Response.Header.ContentType()); got != string(expfmt.NewFormat(expfmt.TypeTextPlain)) {
		t.Errorf("Content-Type: %s", got)
	}
	return parse(t, string(ctx.Response.Body()))
}

func TestServerFiguresWithoutPrefork(t *testing.T) {
	before := scrape(t)
	own := stats.Own()
	own.Answered(200, 2*time.Millisecond)
	own.Answered(404, 2*time.Second)
	own.Opened()
	defer own.Closed()
	own.Refused(stats.BodySize)
	after := scrape(t)
	for series, want := range map[string]float64{
		`tine_requests_total{class="2xx"}`:                  1,
		`tine_requests_total{class="4xx"}`:                  1,
		`tine_request_duration_seconds_bucket{le="0.001"}`:  0,
		`tine_request_duration_seconds_bucket{le="0.0025"}`: 1,
		`tine_request_duration_seconds_bucket{le="2.5"}`:    2,
		`tine_request_duration_seconds_sum`:                 2.002,
		`tine_open_connections`:                             1,
		`tine_refusals_total{limit="body_size"}`:            1,
		`tine_restarts_total{cause="crash"}`:                0,
	} {
		if value, found := after[series]; !found || fmt.Sprintf("%.6f", value-before[series]) != fmt.Sprintf("%.6f", want) {
			t.Errorf("%s went from %v to %v, want %v more", series, before[series], value, want)
		}
	}
	if memory := after[`tine_worker_resident_memory_bytes{slot="0"}`]; after["tine_workers"] != 1 || (runtime.GOOS == "linux" && memory < 1<<20) {
		t.Errorf("%v workers, %v bytes", after["tine_workers"], memory)
	}
	if slices.Contains(limitNames[:], "") {
		t.Errorf("a limit has no name: %q", limitNames)
	}
}

func TestTextStaysText(t *testing.T) {
	const text = "a \"b\" \\n \\ {c=\"d\"} 1\n# TYPE x gauge\r é"
	MustCounter("texts_total", text, "text", text).Inc()
	var out bytes.Buffer
	if err := Write(&out); err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	family := must(parser.TextToMetricFamilies(&out))["texts_total"]
	if family.GetHelp() != text || family.GetMetric()[0].GetLabel()[0].GetValue() != text {
		t.Errorf("read back %v", family)
	}
}

func TestOneSeriesHoweverItIsWritten(t *testing.T) {
	const series = `orders_total{kind="book", shop="a"}`
	before := scrape(t)[series]
	MustCounter("orders_total", "Orders.", "shop", "a", "kind", "book").Inc()
	MustCounter("others_total", "Others.").Inc()
	MustCounter("orders_total", "Orders.", "shop", "b").Inc()
	MustCounter("orders_total", "Reworded.", "kind", "book", "note", "", "shop", "a").Add(2)
	if got := scrape(t)[series] - before; got != 3 {
		t.Errorf("%s grew by %v", series, got)
	}
}

func TestBadDeclarations(t *testing.T) {
	for _, c := range []struct {
		want string
		args []string
	}{
		{"ASCII letters", []string{"", ""}},
		{"ASCII letters", []string{"1a", ""}},
		{"ASCII letters", []string{"a\n", ""}},
		{"ASCII letters", []string{"a:b", ""}},
		{"reserved", []string{"tine_requests_total", ""}},
		{"reserved", []string{"__a", ""}},
		{"help is not valid UTF-8", []string{"a", "\xff"}},
		{"1001 bytes", []string{"a", strings.Repeat("h", MaxCounterBytes)}},
		{`"k" has no value`, []string{"a", "", "k"}},
		{`"k-k": a name is`, []string{"a", "", "k-k", "v"}},
		{`"le": the name is reserved`, []string{"a", "", "le", "v"}},
		{`"__name__": the name is reserved`, []string{"a", "", "__name__", "v"}},
		{"given twice", []string{"a", "", "k", "", "k", "w"}},
		{`"k" is not valid UTF-8`, []string{"a", "", "k", "\xff"}},
	} {
		if _, err := NewCounter(c.args[0], c.args[1], c.args[2:]...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: %v, want %q", c.args, err, c.want)
		}
	}
}

func newMemory() []byte { return make([]byte, unsafe.Sizeof(layout{})) }

func numbered(i int) declaration {
	return must(describe("numbered_total", "Help.", []string{"n", strconv.Itoa(i)}))
}

func TestRacingDeclarationsAgreeUpToTheLimit(t *testing.T) {
	const processes = 20
	memory := newMemory()
	var group sync.WaitGroup
	for id := range processes {
		group.Go(func() {
			r := must(newRegistry(memory, id))
			for _, i := range rand.New(rand.NewPCG(1, uint64(id%4))).Perm(MaxCounters) {
				must(r.declare(numbered(i))).Add(uint64(i))
			}
		})
	}
	group.Wait()
	r := must(newRegistry(memory, 0))
	for i := range MaxCounters {
		if got := must(r.declare(numbered(i))).Value(); got != uint64(processes*i) {
			t.Fatalf("counter %d is %d", i, got)
		}
	}
	if _, err := r.declare(numbered(-1)); !errors.Is(err, ErrTooManyCounters) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestDeathInMidDeclarationLeavesNoTrace(t *testing.T) {
	memory := newMemory()
	dead := must(newRegistry(memory, 1))
	dead.reserve()
	dead.shared.records[dead.spare-1].nameEnd = 9999
	r := must(newRegistry(memory, 1))
	if c := must(r.declare(numbered(1))); len(r.all()) != 1 || c.declaration != numbered(1) {
		t.Errorf("%d counters, of which %v", len(r.all()), c.declaration)
	}
}

// Workers of different releases share these bytes.
func TestGoldenLayout(t *testing.T) {
	memory := newMemory()
	r := must(newRegistry(memory, 18))
	must(r.declare(numbered(0)))
	must(r.declare(numbered(1))).Add(7)

	want := make([]byte, 6_836_224)
	order := binary.NativeEndian
	for at, word := range map[int]uint32{0: 1, 4: 2, 4096: 1, 4100: 2} {
		order.PutUint32(want[at:], word)
	}
	order.PutUint64(want[20480+2*32768+8:], 7)
	for i := range 2 {
		record := want[544768+i*1024:]
		order.AppendUint16(order.AppendUint16(order.AppendUint16(record[:0], 14), 21), 26)
		copy(record[24:], fmt.Sprintf(`numbered_total{n="%d"}Help.`, i))
	}
	if !bytes.Equal(memory, want) {
		t.Error("the layout has changed")
	}

	order.PutUint32(memory, layoutVersion+1)
	if _, err := newRegistry(memory, 0); err == nil || !strings.Contains(err.Error(), "layout version 2") {
		t.Errorf("a later version: %v", err)
	}
}

func TestCountingAllocatesNothing(t *testing.T) {
	c := MustCounter("allocations_total", "Adds.")
	if n := testing.AllocsPerRun(100, func() { c.Inc(); c.Add(c.Value() % 2) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkInc(b *testing.B) {
	c := MustCounter("benchmark_total", "Adds.")
	for b.Loop() {
		c.Inc()
	}
}
