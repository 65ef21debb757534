//go:build !linux

package pgurl

import "syscall"

// setUserTimeout does nothing on a system that lacks the option, as in libpq.
func setUserTimeout(syscall.RawConn, int) error { return nil }
