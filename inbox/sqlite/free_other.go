//go:build !linux && !darwin

package sqlite

import "math"

func diskSpace(string) (free, total int64) { return math.MaxInt64, math.MaxInt64 }
