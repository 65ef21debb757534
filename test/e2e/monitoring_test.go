package e2e_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/checkout"
	"github.com/postern/postern/test/internal/site"
	"github.com/postern/postern/test/internal/stripetest"
)

func TestPrometheusRules(t *testing.T) {
	checkout.Watch(t)
	t.Parallel()
	//nolint:gosec // A program of the tests'.
	command := exec.CommandContext(t.Context(), testenv.Program(t, "promtool"), "test", "rules", "rules_test.yml")
	command.Dir = "../../deploy/prometheus"
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// A real Prometheus scrapes the binary, and must have an answer to every query
// of the dashboard's, and a series for every selector of the rules'.
func TestQueriesMatchTheMetrics(t *testing.T) {
	t.Parallel()
	program, address := testenv.Program(t, "prometheus"), testenv.FreeAddress(t)
	s, app := site.New(t), apptest.New(t, nil)
	s.Settings = stripetest.New(t).Lookup(stripetest.Key)
	s.Configure(app, site.MasterKey+"\n"+toPager(apptest.New(t, nil), ""))
	s.Start("serve")
	s.Run(0, "whsec_2", "keys rotate --source stripe")
	for n := range 10 {
		s.Post(site.Event(n)).Want(t, http.StatusOK, "ok")
		s.PostAs(nil, site.Event(n))
	}
	s.Write("prometheus.yml", fmt.Sprintf("scrape_configs: [{job_name: postern, scrape_interval: 500ms, static_configs: "+
		"[{targets: [%q]}]}]", s.Admin))
	//nolint:gosec // A program of the tests'.
	server := exec.CommandContext(t.Context(), program, "--config.file", "prometheus.yml", "--storage.tsdb.path",
		"data", "--web.listen-address", address)
	server.Dir = s.Dir
	testenv.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The test's context has ended it.

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile("../../deploy/grafana/dashboard.json"))(t), &dashboard))
	rules := testenv.Must(os.ReadFile("../../deploy/prometheus/rules.yml"))(t)
	queries := regexp.MustCompile(`\b(postern|webhook)_\w+(\{[^}]*\})?`).FindAllString(string(rules), -1)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$source", "stripe", "$__rate_interval", "5m").Replace(target.Expr))
		}
	}
	if len(queries) < 25 {
		t.Fatalf("only %d queries were found", len(queries))
	}
	for _, query := range queries {
		var answer struct {
			Error string
			Data  struct {
				Result []struct{ Metric map[string]string }
			}
		}
		testenv.Eventually(t, query, func() bool {
			got, _ := testenv.Do(t.Context(), s.Transport, http.MethodGet, "http://"+address+"/api/v1/query?query="+
				url.QueryEscape(query), nil, nil)
			if json.Unmarshal([]byte(got.Body), &answer) == nil && got.Status == http.StatusBadRequest {
				t.Fatalf("%s: %s", query, answer.Error)
			}
			return len(answer.Data.Result) > 0
		})
		// Grouping by a label that does not exist is no error to Prometheus.
		for _, by := range regexp.MustCompile(`^(?:sum|max) by \((.*?)\)`).FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(by[1], ", ") {
				if answer.Data.Result[0].Metric[label] == "" {
					t.Errorf("%s: there is no label %s", query, label)
				}
			}
		}
	}
}

// A spanSink is an OTLP collector.
type spanSink struct {
	collector.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []*traces.Span
}

func (s *spanSink) Export(_ context.Context, r *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range r.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			if strings.Contains(resource.GetResource().String(), "checkout-gateway") {
				s.spans = append(s.spans, scope.GetSpans()...)
			}
		}
	}
	return new(collector.ExportTraceServiceResponse), nil
}

func (s *spanSink) listen(t *testing.T, protocol string) string {
	if protocol == "grpc" {
		listener, server := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t), grpc.NewServer()
		collector.RegisterTraceServiceServer(server, s)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return "http://" + listener.Addr().String()
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/v1/traces" && proto.Unmarshal(body, &request) == nil {
			_, _ = s.Export(r.Context(), &request)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOneTraceFromReceiptThroughEachAttempt(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		s, sink := site.New(t), new(spanSink)
		app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, d apptest.Received) {
			if d.Header.Get("Postern-Attempt") == "1" {
				w.WriteHeader(http.StatusTeapot)
			}
		})
		s.Env = []string{
			"OTEL_EXPORTER_OTLP_ENDPOINT=" + sink.listen(t, protocol), "OTEL_EXPORTER_OTLP_PROTOCOL=" +
				protocol, "OTEL_SERVICE_NAME=checkout-gateway",
			"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.5", "OTEL_BSP_SCHEDULE_DELAY=50",
		}
		s.Configure(app, "")
		s.Start("serve")
		const events = 40
		for n := range events {
			s.Post(site.Event(4*n)).Want(t, http.StatusOK, "ok")
		}
		// The second attempts are another process's.
		app.Await(events)
		s.Stop(syscall.SIGTERM)
		log := s.Output.String()
		s.Start("serve")
		s.AwaitDrained()
		s.Stop(syscall.SIGTERM)

		sink.mu.Lock()
		spans := map[string]*traces.Span{}
		for _, span := range sink.spans {
			spans[hex.EncodeToString(span.GetTraceId())+"-"+hex.EncodeToString(span.GetSpanId())] = span
		}
		sink.mu.Unlock()
		sampled := 0
		for _, d := range app.Received() {
			parent := strings.Split(d.Header.Get("Traceparent"), "-")
			testenv.Contains(t, log, `"trace_id":"`+parent[1]+`"`)
			if parent[3] == "00" {
				continue
			}
			sampled++
			attempt := spans[parent[1]+"-"+parent[2]]
			receipt := spans[parent[1]+"-"+hex.EncodeToString(attempt.GetParentSpanId())]
			failed := attempt.GetStatus().GetCode() == traces.Status_STATUS_CODE_ERROR
			if attempt.GetName() != "deliver app" || receipt.GetName() != "receive stripe" ||
				failed != (d.Header.Get("Postern-Attempt") == "1") {
				t.Errorf("%s: an attempt's span is %v, under %v", protocol, attempt, receipt)
			}
		}
		if sampled == 0 || sampled == 2*events || len(spans) != 3*sampled/2 {
			t.Errorf("%s: %d attempts were sampled, and there are %d spans", protocol, sampled, len(spans))
		}
	}
}

func TestUnusualOpenTelemetryValuesStopNothing(t *testing.T) {
	t.Parallel()
	s, sink := site.New(t), new(spanSink)
	s.Env = []string{
		"OTEL_TRACES_EXPORTER=console,otlp", "OTEL_EXPORTER_OTLP_PROTOCOL=GRPC", "OTEL_EXPORTER_OTLP_INSECURE=true",
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + strings.TrimPrefix(sink.listen(t, "grpc"), "http://"),
		"OTEL_RESOURCE_ATTRIBUTES=service.name=checkout-gateway,no-value", "OTEL_BSP_SCHEDULE_DELAY=50",
	}
	s.Configure(nil, "")
	s.Start("serve")
	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	testenv.Eventually(t, "the span", func() bool {
		sink.mu.Lock()
		defer sink.mu.Unlock()
		return len(sink.spans) == 1
	})
	s.Stop(syscall.SIGTERM)
	testenv.Contains(t, s.Output.String(), "OTEL_TRACES_EXPORTER", "OTEL_RESOURCE_ATTRIBUTES")
	for line := range strings.Lines(s.Output.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this line of the log is not JSON: %s", line)
		}
	}
}
