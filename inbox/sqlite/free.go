//go:build linux || darwin

package sqlite

import (
	"math"

	"golang.org/x/sys/unix"
)

// diskSpace returns the free and total bytes of a file's disk, or the most if they
// are not known.
func diskSpace(path string) (free, total int64) {
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) != nil || disk.Blocks == 0 {
		return math.MaxInt64, math.MaxInt64
	}
	bytes := func(blocks uint64) int64 { return int64(min(blocks*uint64(disk.Bsize), math.MaxInt64)) }
	return bytes(disk.Bavail), bytes(disk.Blocks)
}
