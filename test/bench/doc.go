// Package bench holds only benchmarks, of the binary as it ships. Each compares it
// with a baseline taken in the same run. docs/performance.md has their results.
package bench
