package otlp

import (
	"log/slog"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// An environment reads the OTEL_ variables, and warns of the values that it ignores.
type environment struct{ log *slog.Logger }

// ignore does not log the value, since a variable may hold a credential by mistake.
func (e environment) ignore(variable, supported string) {
	e.log.Warn("an OpenTelemetry variable has a value that is not supported, so that value is ignored",
		"variable", variable, "supported", supported)
}

func value(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }

// exporterVariables returns the two names of one of the exporter's settings. The first one takes precedence.
func exporterVariables(name string) []string {
	return []string{"OTEL_EXPORTER_OTLP_TRACES_" + name, "OTEL_EXPORTER_OTLP_" + name}
}

// oneOf returns the first supported value among the variables, in lower case, or "".
func (e environment) oneOf(variables []string, supported ...string) string {
	for _, variable := range variables {
		if value(variable) == "" {
			continue
		}
		for _, word := range supported {
			if strings.EqualFold(value(variable), word) {
				return word
			}
		}
		e.ignore(variable, strings.Join(supported, ", "))
	}
	return ""
}

func (e environment) isTrue(variables ...string) bool {
	return e.oneOf(variables, "true", "false") == "true"
}

func (e environment) wantsTraces() bool {
	if e.isTrue("OTEL_SDK_DISABLED") {
		return false
	}
	const variable = "OTEL_TRACES_EXPORTER"
	var namesOTLP, namesNone bool
	for name := range strings.SplitSeq(strings.ToLower(value(variable)), ",") {
		switch strings.TrimSpace(name) {
		case "":
		case "otlp":
			namesOTLP = true
		case "none":
			namesNone = true
		default:
			e.ignore(variable, "otlp, none")
		}
	}
	return namesOTLP || (!namesNone && readEndpoint().address != "")
}

// number returns the default for a variable that is not set, or is outside the range.
func (e environment) number(variable string, byDefault, least, most int) int {
	if value(variable) == "" {
		return byDefault
	}
	n, err := strconv.Atoi(value(variable))
	if err != nil || n < least || n > most {
		e.ignore(variable, "a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
		return byDefault
	}
	return n
}

// maxQueueSize bounds the queue of spans, whose memory the SDK takes at start.
const maxQueueSize = 1 << 24

// batchOptions replaces the SDK's own reading of these variables.
// There, a huge queue ends the process, and a delay of zero keeps a core busy.
func (e environment) batchOptions() []sdk.BatchSpanProcessorOption {
	delay := e.number("OTEL_BSP_SCHEDULE_DELAY", sdk.DefaultScheduleDelay, 1, math.MaxInt32)
	timeout := e.number("OTEL_BSP_EXPORT_TIMEOUT", sdk.DefaultExportTimeout, 0, math.MaxInt32)
	queueSize := e.number("OTEL_BSP_MAX_QUEUE_SIZE", sdk.DefaultMaxQueueSize, 1, maxQueueSize)
	batchSize := e.number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", min(sdk.DefaultMaxExportBatchSize, queueSize), 1, queueSize)
	return []sdk.BatchSpanProcessorOption{
		sdk.WithBatchTimeout(time.Duration(delay) * time.Millisecond),
		sdk.WithExportTimeout(time.Duration(timeout) * time.Millisecond),
		sdk.WithMaxQueueSize(queueSize),
		sdk.WithMaxExportBatchSize(batchSize),
	}
}
