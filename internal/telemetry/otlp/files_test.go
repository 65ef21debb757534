package otlp_test

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/telemetry/otlp"
	"github.com/postern/postern/internal/testenv"
)

func TestHeadersFollowTheirFile(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			var exports, log testenv.Log
			collector, keys := newCollector(t, &exports), make(chan string, 1)
			handler := collector.Config.Handler
			collector.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				keys <- r.Header.Get("Api-Key")
				handler.ServeHTTP(w, r)
			})
			collector.Start()
			file := filepath.Join(t.TempDir(), "headers")
			testenv.Check(t, os.WriteFile(file, []byte("api-key=hunter0"), 0o600))
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
			t.Setenv("OTEL_EXPORTER_OTLP_HEADERS_FILE", file)
			t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
			tracer := otlp.FromEnvironment(t.Context(), "test-version", slog.New(slog.NewJSONHandler(&log, nil)))

			for _, step := range []struct{ text, want string }{
				{"api-key=hunter0", "hunter0"},
				{"\ufeffteam=a\r\napi-key = hunter%201\r\n", "hunter 1"},
				{"", "hunter 1"},
				{"api-key: hunter2", "hunter 1"},
				{"team=a,api-key=hunter3==\n", "hunter3=="},
			} {
				testenv.Check(t, os.WriteFile(file, []byte(step.text), 0o600))
				tracer.Received("generic", "shop", telemetry.Request{TraceID: strings.Repeat("ab", 16), ReceivedAt: time.Now()})
				if got := <-keys; got != step.want {
					t.Errorf("with %q, the collector got %q", step.text, got)
				}
			}
			testenv.Check(t, tracer.Close(t.Context()))
			testenv.Contains(t, log.String(), "unreadable or empty", "such as name=value")
			if strings.Contains(log.String(), "hunter") {
				t.Errorf("the log has a secret: %s", &log)
			}
		})
	}
}
