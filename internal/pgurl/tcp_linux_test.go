package pgurl_test

import (
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/testenv"
)

func TestSocketOptions(t *testing.T) {
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	defer func() { _ = listener.Close() }()
	address := listener.Addr().String()
	idleText := testenv.Must(os.ReadFile("/proc/sys/net/ipv4/tcp_keepalive_time"))(t)
	systemIdle := testenv.Must(strconv.Atoi(strings.TrimSpace(string(idleText))))(t)

	for _, c := range []struct {
		query               string
		level, option, want int
	}{
		{"", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{"", unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 15},
		{"keepalives=0&keepalives_idle=31", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 0},
		{"keepalives=1&keepalives_idle=31", unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 31},
		{"keepalives_idle=0", unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, systemIdle},
		{"keepalives_interval=7", unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 7},
		{"keepalives_count=4", unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 4},
		{"tcp_user_timeout=9000", unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 9000},
	} {
		config := testenv.Must(pgurl.Parse("postgres://" + address + "/db?" + c.query))(t)
		conn := testenv.Must(config.DialFunc(t.Context(), "tcp", address))(t)
		raw := testenv.Must(conn.(*net.TCPConn).SyscallConn())(t)
		testenv.Check(t, raw.Control(func(socket uintptr) {
			if got, err := unix.GetsockoptInt(int(socket), c.level, c.option); got != c.want {
				t.Errorf("%q: option %d is %d (%v), want %d", c.query, c.option, got, err, c.want)
			}
		}))
		testenv.Check(t, conn.Close())
	}
}
