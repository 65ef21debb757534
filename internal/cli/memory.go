package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// memoryLimit makes the collector keep up under a flood of large bodies.
	// SQLite's own memory is outside it.
	memoryLimit = 144 << 20
	// garbageRoom spends memory on speed: the live heap is a few megabytes, and
	// by default it would be collected hundreds of times a second.
	garbageRoom = 48 << 20
)

var tuneCollector = sync.OnceFunc(func() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	if os.Getenv("GOGC") == "" {
		keepGarbageRoom()
	}
})

// keepGarbageRoom runs again after each collection. With a fixed GOGC, whatever a
// busy store holds in memory would be paid for several times over.
func keepGarbageRoom() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*int), func(struct{}) { keepGarbageRoom() }, struct{}{})
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*garbageRoom/(liveBytes+1), 100), 400))
}
