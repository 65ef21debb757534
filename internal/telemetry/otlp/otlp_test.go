package otlp_test

import (
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/telemetry/otlp"
	"github.com/postern/postern/internal/testenv"
)

// newCollector returns a server that is not started. It takes HTTP and gRPC, and notes how each export came.
func newCollector(t *testing.T, exports io.Writer) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !strings.Contains(string(body), "receive shop") || !strings.Contains(string(body), "test-version") {
			t.Errorf("the export lacks the span or its resource: %q", body)
		}
		kind := r.Header.Get("Content-Type")
		if kind != "application/grpc" {
			_, _ = io.WriteString(exports, kind+" "+r.URL.Path)
			return
		}
		_, _ = io.WriteString(exports, kind)
		const emptyMessage = "\x00\x00\x00\x00\x00"
		w.Header().Set("Content-Type", kind)
		w.Header().Set("Trailer", "Grpc-Status")
		_, _ = io.WriteString(w, emptyMessage)
		w.Header().Set("Grpc-Status", "0")
	}))
	server.EnableHTTP2 = true
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetHTTP2(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(server.Close)
	return server
}

func TestUnusualValues(t *testing.T) {
	const protobuf, json, grpc = "application/x-protobuf /v1/traces", "application/json /v1/traces", "application/grpc"
	// In the variables, ~ stands for EXPORTER_OTLP_ and HOST for the collector's host and port.
	// The endpoint is http://HOST unless they set another.
	for _, c := range []struct{ variables, export, warning string }{
		{"", protobuf, ""},
		{"TRACES_EXPORTER=OTLP", protobuf, ""},
		{"TRACES_EXPORTER=None", "", ""},
		{"TRACES_EXPORTER=console,otlp", protobuf, "OTEL_TRACES_EXPORTER"},
		{"TRACES_EXPORTER=console", protobuf, "OTEL_TRACES_EXPORTER"},
		{"TRACES_EXPORTER=console ~ENDPOINT=", "", "OTEL_TRACES_EXPORTER"},
		{"SDK_DISABLED=TRUE", "", ""},
		{"SDK_DISABLED=yes", protobuf, "OTEL_SDK_DISABLED"},

		{"~PROTOCOL=GRPC", grpc, ""},
		{"~PROTOCOL=http/json", json, ""},
		// The SDK remarks on the general variable, though the one for traces wins.
		{"~PROTOCOL=grpc ~TRACES_PROTOCOL=HTTP/JSON", json, "grpc"},
		{"~PROTOCOL=thrift", protobuf, "OTEL_EXPORTER_OTLP_PROTOCOL"},
		{"~PROTOCOL=grpc ~TRACES_PROTOCOL=thrift", grpc, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"},

		{"~ENDPOINT=http://HOST/base/", "application/x-protobuf /base/v1/traces", ""},
		{"~TRACES_ENDPOINT=http://HOST/own", "application/x-protobuf /own", ""},
		{"~ENDPOINT=HOST ~INSECURE=True", protobuf, "no scheme"},
		{"~ENDPOINT=HOST ~INSECURE=true ~PROTOCOL=grpc", grpc, "no scheme"},
		{"~ENDPOINT=HOST ~CERTIFICATE=TRUSTED", protobuf, "no scheme"},
		{"~ENDPOINT=HOST ~CERTIFICATE=TRUSTED ~PROTOCOL=grpc", grpc, "no scheme"},
		{"~ENDPOINT=dns:///HOST ~INSECURE=true ~PROTOCOL=grpc", grpc, ""},
		{"~ENDPOINT=ftp://user:hunter2@HOST", "", "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL"},
		{"~ENDPOINT=http://user:hunter2%@HOST ~PROTOCOL=grpc", "", "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL"},
		{"~ENDPOINT=http://HOST ~CERTIFICATE=TRUSTED", "", "no traces will be exported"},

		{"RESOURCE_ATTRIBUTES=team=payments,hunter2", protobuf, "OTEL_RESOURCE_ATTRIBUTES"},
		{"~HEADERS=hunter2", protobuf, "OTEL_EXPORTER_OTLP_HEADERS"},
		{"~COMPRESSION=zstd", protobuf, "OTEL_EXPORTER_OTLP_COMPRESSION"},
		{"~TIMEOUT=10s", protobuf, "OTEL_EXPORTER_OTLP_TIMEOUT"},
		{"TRACES_SAMPLER=xray", protobuf, "unsupported sampler"},
		{"BSP_SCHEDULE_DELAY=0", protobuf, "OTEL_BSP_SCHEDULE_DELAY"},
		{"BSP_MAX_QUEUE_SIZE=9000000000000000000", protobuf, "OTEL_BSP_MAX_QUEUE_SIZE"},
	} {
		t.Run(c.variables, func(t *testing.T) {
			var exports, log testenv.Log
			collector := newCollector(t, &exports)
			trusted := filepath.Join(t.TempDir(), "ca.pem")
			if strings.Contains(c.variables, "TRUSTED") {
				collector.StartTLS()
				certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: collector.Certificate().Raw})
				testenv.Check(t, os.WriteFile(trusted, certificate, 0o600))
			} else {
				collector.Start()
			}
			expand := strings.NewReplacer("~", "EXPORTER_OTLP_", "HOST", collector.Listener.Addr().String(),
				"TRUSTED", trusted)
			for pair := range strings.FieldsSeq("~ENDPOINT=http://HOST " + c.variables) {
				name, value, _ := strings.Cut(expand.Replace(pair), "=")
				t.Setenv("OTEL_"+name, value)
			}

			tracer := otlp.FromEnvironment(t.Context(), "test-version", slog.New(slog.NewJSONHandler(&log, nil)))
			if tracer != nil {
				tracer.Received("generic", "shop", telemetry.Request{
					TraceID: strings.Repeat("ab", 16), ReceivedAt: time.Now(),
				})
				testenv.Check(t, tracer.Close(t.Context()))
			}
			if got := exports.String(); got != c.export {
				t.Errorf("the export is %q, want %q", got, c.export)
			}
			got := log.String()
			if !strings.Contains(got, c.warning) || (c.warning == "" && got != "") || strings.Contains(got, "hunter2") {
				t.Errorf("the log is %q, want %q and no secret", got, c.warning)
			}
		})
	}
}
