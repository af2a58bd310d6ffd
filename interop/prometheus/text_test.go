package prometheus

import (
	"bytes"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/stats"
	"github.com/tinehttp/tine/metrics"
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
	for _, class := range []string{"other", "1xx", "2xx", "3xx", "4xx", "5xx"} {
		byClass += values[fmt.Sprintf("tine_requests_total{class=%q}", class)]
	}
	if count := values["tine_request_duration_seconds_count"]; count != byClass || count != values[`tine_request_duration_seconds_bucket{le="+Inf"}`] {
		t.Errorf("the counts of requests differ in\n%s", text)
	}
	return values
}

func scrape(t *testing.T) map[string]float64 {
	t.Helper()
	var ctx tine.RequestCtx
	metrics.Handler(&ctx)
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
}

func TestTextStaysText(t *testing.T) {
	const text = "a \"b\" \\n \\ {c=\"d\"} 1\n# TYPE x gauge\r é"
	metrics.MustCounter("texts_total", text, "text", text).Inc()
	var out bytes.Buffer
	if err := metrics.Write(&out); err != nil {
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
	metrics.MustCounter("orders_total", "Orders.", "shop", "a", "kind", "book").Inc()
	metrics.MustCounter("others_total", "Others.").Inc()
	metrics.MustCounter("orders_total", "Orders.", "shop", "b").Inc()
	metrics.MustCounter("orders_total", "Reworded.", "kind", "book", "note", "", "shop", "a").Add(2)
	if got := scrape(t)[series] - before; got != 3 {
		t.Errorf("%s grew by %v", series, got)
	}
}
