package otlp

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// credentials are the texts of the files that the exporter's variables name. HEADERS_FILE is Postern's own variable.
// The SDK reads the other files too, but only once.
type credentials struct{ headers, authorities, certificate, key string }

func readCredentials() (c credentials, err error) {
	read := func(name string) string {
		for _, variable := range exporterVariables(name) {
			if value(variable) == "" {
				continue
			}
			raw, readErr := os.ReadFile(value(variable))
			text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
			if readErr != nil || strings.TrimSpace(string(text)) == "" {
				// The error is left out, because the variable may hold a credential by mistake.
				err = errors.Join(err, fmt.Errorf("the file in %s is missing, unreadable or empty", variable))
			}
			return string(text)
		}
		return ""
	}
	c = credentials{read("HEADERS_FILE"), read("CERTIFICATE"), read("CLIENT_CERTIFICATE"), read("CLIENT_KEY")}
	return c, err
}

// parse checks the credentials, and returns the headers. They are nil if there is no such file.
func (c credentials) parse() (headers map[string]string, err error) {
	if c.authorities != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(c.authorities)) {
		return nil, errors.New("the file in OTEL_EXPORTER_OTLP_CERTIFICATE holds no PEM certificate")
	}
	if c.certificate != "" && c.key != "" {
		if _, err := tls.X509KeyPair([]byte(c.certificate), []byte(c.key)); err != nil {
			return nil, fmt.Errorf("read the client certificate and its key: %w", err)
		}
	}
	if c.headers == "" {
		return nil, nil
	}
	headers = map[string]string{}
	for item := range strings.FieldsFuncSeq(c.headers, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, encoded, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		text, err := url.PathUnescape(strings.TrimSpace(encoded))
		if err != nil || text == "" || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(text) {
			return nil, errors.New("the file in OTEL_EXPORTER_OTLP_HEADERS_FILE must hold lines such as name=value, " +
				"with any comma or % in a value percent-encoded")
		}
		headers[name] = text
	}
	return headers, nil
}

// A renewingExporter replaces its exporter before an export, if the credentials have changed.
type renewingExporter struct {
	env environment

	mu       sync.Mutex
	exporter sdk.SpanExporter
	inUse    credentials
	// problem is the last one that was logged, or "" if the files were good at the last export.
	problem string
}

func (e environment) renewingExporter(ctx context.Context) (sdk.SpanExporter, error) {
	r := &renewingExporter{env: e}
	c, headers, _ := r.load()
	var err error
	r.exporter, err = e.exporter(ctx, headers)
	r.inUse = c
	return r, err
}

// load logs a new problem, and then returns no credentials.
func (r *renewingExporter) load() (c credentials, headers map[string]string, ok bool) {
	c, err := readCredentials()
	if err == nil {
		headers, err = c.parse()
	}
	if err == nil {
		r.problem = ""
		return c, headers, true
	}
	if r.problem != err.Error() {
		r.problem = err.Error()
		r.env.log.Warn("a file of the trace exporter cannot be used; the exporter keeps what it has", "error", err)
	}
	return credentials{}, nil, false
}

func (r *renewingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c, headers, ok := r.load(); ok && c != r.inUse {
		next, err := r.env.exporter(ctx, headers)
		if err != nil {
			return err
		}
		_ = r.exporter.Shutdown(ctx) // It has no export under way.
		r.exporter, r.inUse = next, c
		r.env.log.Info("the trace exporter uses its changed files")
	}
	return r.exporter.ExportSpans(ctx, spans)
}

func (r *renewingExporter) Shutdown(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.exporter.Shutdown(ctx)
}
