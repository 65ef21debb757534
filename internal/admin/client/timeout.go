package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
)

// The gateway stops a search well within readSilence. Other work may cover the whole store before the answer begins.
const readSilence, workSilence = time.Minute, time.Hour

// silenceLimit returns how long the gateway may stay silent about a request, or 0 for no limit.
func (c Client) silenceLimit(r *http.Request) time.Duration {
	if c.Timeout > 0 || c.Server == nil {
		return c.Timeout
	}
	_, path, _ := strings.Cut(r.URL.Path, api.Prefix)
	if r.Method != http.MethodGet || path == "backup" || path == "events/export" || path == "reports/payments" {
		return workSilence
	}
	return readSilence
}

// A silence is the error for a gateway that has sent nothing for so long.
type silence time.Duration

func (s silence) Error() string {
	return fmt.Sprintf("the gateway has sent nothing for %s; if you asked for a change, it may have been made, "+
		"so check before you repeat it; to wait longer, use --timeout", time.Duration(s))
}

func dialWith(silenceLimit time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
		if err != nil || silenceLimit == 0 {
			return conn, err
		}
		return readLimitedConn{conn, silenceLimit}, nil
	}
}

// A readLimitedConn limits each read, and not the whole answer. So a long download goes on, and one that stalls ends.
type readLimitedConn struct {
	net.Conn
	silenceLimit time.Duration
}

func (c readLimitedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.silenceLimit)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = silence(c.silenceLimit)
	}
	return n, err
}
