package cli

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestGarbageRoomDoesNotGrowWithTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	tuneCollector()
	percentBecomes := func(what string, holds func(uint64) bool) {
		testenv.Eventually(t, what, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return holds(percent[0].Value.Uint64())
		})
	}
	held := make([]byte, garbageRoom)
	percentBecomes("the default pace with a large heap", func(percent uint64) bool { return percent == 100 })
	runtime.KeepAlive(held)
	percentBecomes("a slower pace with a small one", func(percent uint64) bool { return percent > 100 })
}
