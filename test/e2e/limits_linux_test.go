package e2e_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// limitFiles makes every write past that size fail, as on a full disk.
func limitFiles(s *site.Site, size uint64) {
	testenv.Check(s.T, unix.Prlimit(s.Process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	s, app := site.New(t), apptest.New(t, nil)
	s.Configure(app, "")
	s.Start("serve")
	limitFiles(s, 1<<20)
	n := 1
	answer := s.Post(site.Event(n))
	for ; answer.Status == http.StatusOK && n < 10_000; answer = s.Post(site.Event(n)) {
		n++
	}
	if answer.Status != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") == "" || n == 1 {
		t.Fatalf("event %d got %+v, want 503 with Retry-After after some successes", n, answer)
	}
	if ready, healthy := s.Get("/readyz"), s.Get("/healthz"); ready.Status != http.StatusServiceUnavailable ||
		healthy.Status != http.StatusOK {
		t.Errorf("/readyz says %d and /healthz %d, want 503 and 200", ready.Status, healthy.Status)
	}

	limitFiles(s, unix.RLIM_INFINITY)
	testenv.Eventually(t, "recovery without traffic", func() bool { return s.Get("/readyz").Status == http.StatusOK })
	s.Post(site.Event(n)).Want(t, http.StatusOK, "ok")
	s.AwaitDrained()
	if got := len(app.Received()); got != n {
		t.Errorf("%d deliveries of %d events", got, n)
	}
	s.Stop(syscall.SIGKILL)
	s.Start("serve")
	for i := range n {
		s.Post(site.Event(i+1)).Want(t, http.StatusOK, "duplicate")
	}
}

func largeEvent(n, size int) string {
	return strings.Replace(site.Event(n), "x", strings.Repeat("x", size), 1)
}

func TestFullDiskFreesItself(t *testing.T) {
	t.Parallel()
	testenv.OnSmallDisk(t, 128<<20, func(dir string) {
		s, app := site.New(t), apptest.New(t, nil)
		store := "store: " + dir + "/inbox.db\n"
		s.Configure(app, store)
		s.Start("serve")
		n := 0
		for _, size := range []int{200 << 10, 1} {
			for s.Post(largeEvent(n, size)).Status == http.StatusOK {
				n++
			}
		}
		if s.AwaitDrained(); n < 400 || len(app.Received()) != n {
			t.Fatalf("%d events were acknowledged, and %d delivered", n, len(app.Received()))
		}
		s.AwaitOutput("the disk is nearly full")
		s.Run(0, "", "events erase evt_0")
		s.Stop(syscall.SIGKILL)

		// Another program takes what is left.
		defer testenv.FillDisk(t, dir)()
		s.Configure(app, store+"retention: 1s")
		s.Start("serve")
		s.Await("No events", "events list")
		for i := range 100 {
			s.Post(largeEvent(n+i, 200<<10)).Want(t, http.StatusOK, "ok")
		}
	})
}

func TestDeliveriesAreBoundedInMemory(t *testing.T) {
	t.Parallel()
	const events, destinations = 20, 30
	var delivered atomic.Int32
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		time.Sleep(20 * time.Millisecond) // Attempts pile up at a slow app.
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			delivered.Add(1)
		}
	}))
	defer app.Close()
	s := site.New(t)
	s.Settings = "deliver:"
	for n := range destinations {
		s.Settings += fmt.Sprintf("\n      - {name: app%d, url: %q, secret: %q}", n, app.URL, apptest.Secret)
	}
	s.Configure(nil, "")
	s.Start("serve")
	s.Run(0, "", "sources pause stripe")
	for n := range events {
		s.Post(largeEvent(4*n, 900_000)).Want(t, http.StatusOK, "ok")
	}
	s.Run(0, "", "sources resume stripe")
	testenv.Eventually(t, "all deliveries", func() bool { return delivered.Load() == events*destinations })
	if peak := peakMiB(s); peak > 256 {
		t.Errorf("the process reached %d MiB", peak)
	}
	t.Logf("peak: %d MiB", peakMiB(s))
}

func peakMiB(s *site.Site) int {
	status := testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Process.Pid)))(s.T)
	return testenv.Must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1])))(s.T) >> 10
}

func TestStrangersCannotExhaustIt(t *testing.T) {
	const start = "POST /hooks/stripe HTTP/1.1\r\nHost: a\r\n"
	mebibyte := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		connections int
		head, part  string
		parts       int
	}{
		"last byte withheld":  {500, start + "Content-Length: 1048576\r\n\r\n", mebibyte[1:], 1},
		"100 MB":              {1, start + "Content-Length: 104857600\r\n\r\n", mebibyte, 100},
		"100 MB in chunks":    {1, start + "Transfer-Encoding: chunked\r\n\r\n", "100000\r\n" + mebibyte + "\r\n", 100},
		"stalled in headers":  {1000, start, "a:b\r\n", 3000},
		"stalled in a header": {1000, start + "a: ", mebibyte[:15000], 1},
		"stalled in the body": {1000, start + "Content-Length: 1000\r\n\r\n", "{", 1},
		"silent":              {3000, "", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			s.Configure(nil, "")
			s.Start("serve")
			var sent, closed sync.WaitGroup
			defer closed.Wait()
			part := []byte(c.part)
			if len(part) < 100 {
				part, c.parts = []byte(strings.Repeat(c.part, c.parts)), 1
			}
			for range c.connections {
				conn := testenv.Must(new(net.Dialer).DialContext(t.Context(), "tcp", s.Listen))(t)
				testenv.Check(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
				sent.Add(1)
				closed.Go(func() {
					defer func() { _ = conn.Close() }()
					_, err := io.WriteString(conn, c.head)
					for i := 0; i < c.parts && err == nil; i++ {
						_, err = conn.Write(part)
					}
					sent.Done()
					if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
						t.Error("a stalled connection was left open")
					}
				})
			}
			sent.Wait()
			s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
			s.Post(mebibyte).Want(t, http.StatusOK, "ok")
			closed.Wait()
			if peak := peakMiB(s); peak > 256 {
				t.Errorf("the process reached %d MiB", peak)
			}
			t.Logf("peak: %d MiB", peakMiB(s))
		})
	}
}
