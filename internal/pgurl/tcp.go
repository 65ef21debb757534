package pgurl

import (
	"errors"
	"math"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// These are the highest values that Linux accepts.
const (
	maxKeepaliveSeconds = 32767
	maxKeepaliveProbes  = 127
)

// applyTCP sets the keepalives and the user timeout of the client's side of each connection.
func (all settings) applyTCP(config *pgx.ConnConfig) error {
	enabled, enabledErr := all["keepalives"].number(1, math.MaxInt32)
	idle, idleErr := all["keepalives_idle"].keepalive(maxKeepaliveSeconds)
	interval, intervalErr := all["keepalives_interval"].keepalive(maxKeepaliveSeconds)
	count, countErr := all["keepalives_count"].keepalive(maxKeepaliveProbes)
	if err := errors.Join(enabledErr, idleErr, intervalErr, countErr); err != nil {
		return err
	}
	dialer := &net.Dialer{Timeout: config.ConnectTimeout}
	if enabled == 0 {
		dialer.KeepAlive = -1
	} else {
		dialer.KeepAliveConfig = net.KeepAliveConfig{
			Enable:   true,
			Idle:     time.Duration(idle) * time.Second,
			Interval: time.Duration(interval) * time.Second,
			Count:    count,
		}
	}

	userTimeout := all["tcp_user_timeout"]
	switch milliseconds, err := userTimeout.number(0, math.MaxInt32); {
	case err != nil:
		// The server has a setting of the same name, which may have a unit, as in 10s.
		config.RuntimeParams[userTimeout.name] = userTimeout.value
	case milliseconds > 0:
		dialer.Control = func(network, _ string, conn syscall.RawConn) error {
			if !strings.HasPrefix(network, "tcp") {
				return nil
			}
			return setUserTimeout(conn, milliseconds)
		}
	}
	config.DialFunc = dialer.DialContext
	return nil
}

func (s setting) number(ifUnset, most int) (int, error) {
	if s.value == "" {
		return ifUnset, nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(s.value))
	if err != nil || n < 0 || n > most {
		return 0, s.invalid("a whole number from 0 to " + strconv.Itoa(most))
	}
	return n, nil
}

// keepalive returns a value for [net.KeepAliveConfig], in which 0 is Go's default and -1 is the system's.
// To libpq, 0 is the system's default.
func (s setting) keepalive(most int) (int, error) {
	n, err := s.number(0, most)
	if n == 0 && s.value != "" {
		return -1, err
	}
	return n, err
}
