package pgurl

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

func setUserTimeout(conn syscall.RawConn, milliseconds int) error {
	var optionErr error
	err := conn.Control(func(socket uintptr) {
		optionErr = unix.SetsockoptInt(int(socket), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, milliseconds)
	})
	return errors.Join(err, optionErr)
}
