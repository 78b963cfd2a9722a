package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneCollector lowers the peak for little speed, since the heap is mostly layer indexes that live to the end.
// A memory limit would do the same, but makes the collector thrash once the live heap nears it.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
}

// paceCollector lets the heap grow by a share and a fixed amount, and runs again after each collection.
// With the share alone, a small heap would be collected every few megabytes.
func paceCollector() {
	const percent, headroom = 15, 10 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent + int(100*headroom/max(live[0].Value.Uint64(), headroom)))
	runtime.AddCleanup(new(*byte), func(again func()) { again() }, paceCollector)
}
