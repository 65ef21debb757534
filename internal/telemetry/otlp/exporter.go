package otlp

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// An endpoint is the collector's address as it was written, and the variable that gave it.
type endpoint struct{ variable, address string }

func readEndpoint() endpoint {
	for _, variable := range exporterVariables("ENDPOINT") {
		if address := value(variable); address != "" {
			return endpoint{variable, address}
		}
	}
	return endpoint{}
}

// hasScheme reports whether the address is a URL with one of those schemes, which the SDK reads by itself.
func (p endpoint) hasScheme(schemes ...string) bool {
	u, err := url.Parse(p.address)
	return err == nil && slices.Contains(schemes, u.Scheme)
}

// url reads an http or https URL. An address without a scheme, such as collector:4317, uses TLS
// unless OTEL_EXPORTER_OTLP_INSECURE is true. That is the specification's rule for gRPC.
func (e environment) url(p endpoint) (*url.URL, error) {
	address := p.address
	if !strings.Contains(address, "://") {
		scheme := "https"
		if e.isTrue(exporterVariables("INSECURE")...) {
			scheme = "http"
		}
		e.log.Warn("the OpenTelemetry endpoint has no scheme, so one is assumed",
			"variable", p.variable, "scheme", scheme)
		address = scheme + "://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		// The default endpoint is not used instead: it would get the headers that are meant for this one.
		return nil, fmt.Errorf("%s must be a URL such as http://127.0.0.1:4318", p.variable)
	}
	return u, nil
}

// exporter takes its headers from the variables, if headers is nil.
func (e environment) exporter(ctx context.Context, headers map[string]string) (sdk.SpanExporter, error) {
	switch e.oneOf(exporterVariables("PROTOCOL"), "http/protobuf", "http/json", "grpc") {
	case "grpc":
		return e.grpcExporter(ctx, headers)
	case "http/json":
		return e.httpExporter(ctx, headers, otlptracehttp.EncodingJSON)
	default:
		return e.httpExporter(ctx, headers, otlptracehttp.EncodingProtobuf)
	}
}

func (e environment) grpcExporter(ctx context.Context, headers map[string]string) (sdk.SpanExporter, error) {
	var options []otlptracegrpc.Option
	if headers != nil {
		options = append(options, otlptracegrpc.WithHeaders(headers))
	}
	p := readEndpoint()
	if p.address == "" || p.hasScheme("dns", "unix", "unix-abstract") {
		return otlptracegrpc.New(ctx, options...)
	}
	u, err := e.url(p)
	if err != nil {
		return nil, err
	}
	return otlptracegrpc.New(ctx, append(options, otlptracegrpc.WithEndpointURL(u.String()))...)
}

func (e environment) httpExporter(ctx context.Context, headers map[string]string,
	encoding otlptracehttp.Encoding) (sdk.SpanExporter, error) {
	options := []otlptracehttp.Option{otlptracehttp.WithEncoding(encoding)}
	if headers != nil {
		options = append(options, otlptracehttp.WithHeaders(headers))
	}
	p := readEndpoint()
	if p.address == "" {
		return otlptracehttp.New(ctx, options...)
	}
	u, err := e.url(p)
	if err != nil {
		return nil, err
	}
	// This variable is a base for every kind of signal. The one for traces alone is used as it is.
	if p.variable == "OTEL_EXPORTER_OTLP_ENDPOINT" {
		u = u.JoinPath("v1/traces")
	}
	return otlptracehttp.New(ctx, append(options, otlptracehttp.WithEndpointURL(u.String()))...)
}
