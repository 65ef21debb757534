package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

func TestSilentGateway(t *testing.T) {
	for _, start := range []string{"", `{"node":`} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if start != "" {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, start)
				_ = http.NewResponseController(w).Flush()
			}
			<-r.Context().Done()
		}))
		c := Client{Server: testenv.Must(ParseServer(server.URL))(t), Timeout: 50 * time.Millisecond}
		_, err := Call[api.Status](t.Context(), c, http.MethodGet, "status", nil, nil)
		testenv.Contains(t, fmt.Sprint(err), "has sent nothing for 50ms", "--timeout")
		server.Close()
	}
}

func TestEveryRemoteRequestHasALimit(t *testing.T) {
	c := Client{Server: testenv.Must(ParseServer("https://ops.example/postern"))(t)}
	for request, want := range map[[2]string]time.Duration{
		{"GET", "status"}: time.Minute, {"GET", "backup"}: time.Hour, {"POST", "events/redeliver"}: time.Hour,
	} {
		r := httptest.NewRequestWithContext(t.Context(), request[0], c.base()+api.Prefix+request[1], nil)
		if got := c.silenceLimit(r); got != want {
			t.Errorf("%s may take %s, want %s", request, got, want)
		}
	}
}
