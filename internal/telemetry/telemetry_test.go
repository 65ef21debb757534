package telemetry_test

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/testenv"
)

func TestFloodIsSampled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testenv.Log
		source := telemetry.New(slog.New(slog.NewJSONHandler(&log, nil))).Source("stripe", "shop", []string{"v1"})
		for range 500 {
			source.Report(t.Context(), &telemetry.Request{Result: telemetry.Rejected, Reason: scheme.BadSignature})
			source.Report(t.Context(), &telemetry.Request{Result: telemetry.Verified, KeyID: "v1"})
		}
		source.Report(t.Context(), &telemetry.Request{Result: telemetry.Rejected, Reason: scheme.ExpiredKey})
		time.Sleep(2 * time.Second)

		lines := map[string]int{}
		for _, line := range log.Lines("request") {
			lines[line["reject_reason"]]++
		}
		notices := log.Lines("log lines left out")
		if lines[""] != 500 || lines["bad_signature"] != 100 || lines["expired_key"] != 1 || len(notices) != 1 ||
			notices[0]["left_out"] != "400" {
			t.Errorf("lines by reason: %v; notices: %v", lines, notices)
		}
	})
}

func TestBlockedLogBlocksNobody(t *testing.T) {
	reader, writer := io.Pipe()
	out := telemetry.NewOutput(writer, func(dropped int) []byte { return fmt.Appendf(nil, "dropped %d\n", dropped) })
	const written = 10_000
	line := strings.Repeat("x", 1023) + "\n"
	for range written {
		testenv.Must(io.WriteString(out, line))(t)
	}
	go func() {
		out.Flush(time.Minute)
		_ = writer.Close()
	}()
	var kept, dropped int
	for got := range strings.Lines(string(testenv.Must(io.ReadAll(reader))(t))) {
		var n int
		if got == line {
			kept++
		} else {
			testenv.Must(fmt.Sscanf(got, "dropped %d", &n))(t)
		}
		dropped += n
	}
	if dropped == 0 || kept+dropped != written {
		t.Errorf("%d lines kept and %d reported as dropped, of %d", kept, dropped, written)
	}
}
