// Package otlp exports traces over OTLP, as the standard OTEL_ variables say.
// Only the binary links it.
//
// As the OpenTelemetry specification asks, a value that cannot be used gets a warning and never stops the gateway.
// The variables are often set for a whole cluster, with other programs in mind.
package otlp

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// FromEnvironment returns nil unless an endpoint or the exporter is named, and can be used.
// It connects to nothing yet.
func FromEnvironment(ctx context.Context, version string, log *slog.Logger) *Tracer {
	env := environment{log}
	if !env.wantsTraces() {
		return nil
	}
	// The SDK reports through these globals alone, and this is the process's one user of them.
	// Its own logger would write lines that are not JSON.
	const sdkWarnings = 1
	warn := func(_, detail string) { log.Warn("OpenTelemetry reports a problem", "detail", detail) }
	otel.SetLogger(funcr.New(warn, funcr.Options{Verbosity: sdkWarnings}))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { warn("", err.Error()) }))

	exporter, err := env.renewingExporter(ctx)
	if err != nil {
		log.Warn("no traces will be exported", "error", err)
		return nil
	}
	service := resource.WithAttributes(attribute.String("service.name", "postern"),
		attribute.String("service.version", version))
	about, err := resource.New(ctx, service, resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		// The resource still has the attributes that could be read.
		log.Warn("some attributes of the traces are left out; check OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}
	batcher := sdk.WithBatcher(exporter, env.batchOptions()...)
	provider := sdk.NewTracerProvider(batcher, sdk.WithResource(about), sdk.WithIDGenerator(chosenIDs{}))

	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("traces could not be exported", "error", err)
	}))
	return &Tracer{provider: provider, tracer: provider.Tracer("github.com/postern/postern")}
}
