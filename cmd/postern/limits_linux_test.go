package main_test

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
)

// limitFiles makes every write past that size fail, as on a full disk.
func (s *site) limitFiles(size uint64) {
	testenv.Check(s.t, unix.Prlimit(s.process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	s, app := newSite(t), testenv.NewApp(t, nil)
	s.configure(app, "")
	s.start("serve")
	s.limitFiles(1 << 20)
	n := 1
	answer := s.post(event(n))
	for ; answer.Status == http.StatusOK && n < 10_000; answer = s.post(event(n)) {
		n++
	}
	if answer.Status != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") == "" || n == 1 {
		t.Fatalf("event %d got %+v, want 503 with Retry-After after some successes", n, answer)
	}
	if ready, healthy := s.get("/readyz"), s.get("/healthz"); ready.Status != http.StatusServiceUnavailable || healthy.Status != http.StatusOK {
		t.Errorf("/readyz says %d and /healthz %d, want 503 and 200", ready.Status, healthy.Status)
	}

	s.limitFiles(unix.RLIM_INFINITY)
	testenv.Eventually(t, "recovery without traffic", func() bool { return s.get("/readyz").Status == http.StatusOK })
	s.post(event(n)).Want(t, http.StatusOK, "ok")
	s.awaitDrained()
	if got := len(app.Received()); got != n {
		t.Errorf("%d deliveries of %d events", got, n)
	}
	s.stop(syscall.SIGKILL)
	s.start("serve")
	for i := range n {
		s.post(event(i+1)).Want(t, http.StatusOK, "duplicate")
	}
}

func largeEvent(n, size int) string {
	return strings.Replace(event(n), "x", strings.Repeat("x", size), 1)
}

func TestFullDiskFreesItself(t *testing.T) {
	t.Parallel()
	testenv.OnSmallDisk(t, 128<<20, func(dir string) {
		s, app := newSite(t), testenv.NewApp(t, nil)
		store := "store: " + dir + "/inbox.db\n"
		s.configure(app, store)
		s.start("serve")
		n := 0
		for _, size := range []int{200 << 10, 1} {
			for s.post(largeEvent(n, size)).Status == http.StatusOK {
				n++
			}
		}
		if s.awaitDrained(); n < 400 || len(app.Received()) != n {
			t.Fatalf("%d events were acknowledged, and %d delivered", n, len(app.Received()))
		}
		s.awaitOutput("the disk is nearly full")
		s.run(0, "", "events erase evt_0")
		s.stop(syscall.SIGKILL)

		// Another program takes what is left.
		defer testenv.FillDisk(t, dir)()
		s.configure(app, store+"retention: 1s")
		s.start("serve")
		s.await("No events", "events list")
		for i := range 100 {
			s.post(largeEvent(n+i, 200<<10)).Want(t, http.StatusOK, "ok")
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
	s := newSite(t)
	s.settings = "deliver:"
	for n := range destinations {
		s.settings += fmt.Sprintf("\n      - {name: app%d, url: %q, secret: %q}", n, app.URL, testenv.AppSecret)
	}
	s.configure(nil, "")
	s.start("serve")
	s.run(0, "", "sources pause stripe")
	for n := range events {
		s.post(largeEvent(4*n, 900_000)).Want(t, http.StatusOK, "ok")
	}
	s.run(0, "", "sources resume stripe")
	testenv.Eventually(t, "all deliveries", func() bool { return delivered.Load() == events*destinations })
	if peak := s.peakMiB(); peak > 256 {
		t.Errorf("the process reached %d MiB", peak)
	}
	t.Logf("peak: %d MiB", s.peakMiB())
}

func (s *site) peakMiB() int {
	status := testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid)))(s.t)
	return testenv.Must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1])))(s.t) >> 10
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
			s := newSite(t)
			s.configure(nil, "")
			s.start("serve")
			var sent, closed sync.WaitGroup
			defer closed.Wait()
			part := []byte(c.part)
			if len(part) < 100 {
				part, c.parts = []byte(strings.Repeat(c.part, c.parts)), 1
			}
			for range c.connections {
				conn := testenv.Must(new(net.Dialer).DialContext(t.Context(), "tcp", s.listen))(t)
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
			s.post(event(1)).Want(t, http.StatusOK, "ok")
			s.post(mebibyte).Want(t, http.StatusOK, "ok")
			closed.Wait()
			if peak := s.peakMiB(); peak > 256 {
				t.Errorf("the process reached %d MiB", peak)
			}
			t.Logf("peak: %d MiB", s.peakMiB())
		})
	}
}
