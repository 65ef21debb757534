//go:build linux

package torture

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

// straceTo leaves the traced program its process id, and writes a file for each thread.
func straceTo(t *testing.T, dir string) []string {
	return []string{testenv.Program(t, "strace"), "-D", "-ff", "-ttt", "-T", "-y", "-s", "2000000", "-o", filepath.Join(dir, "trace"),
		"-e", "trace=read,write,pwrite64,pwritev,fsync,fdatasync"}
}

// A call is a system call that succeeded. Its times are in seconds.
type call struct {
	name, file, data string
	start, end       float64
}

var (
	callLine = regexp.MustCompile(`^([\d.]+) (\w+)\(\d+<([^>]*)>(.*)\) += \d+ <([\d.]+)>\n`)
	tracer   = regexp.MustCompile(`traced-\d+-`)
)

func readTrace(t *testing.T, dir string) (calls []call) {
	for _, path := range testenv.Must(filepath.Glob(filepath.Join(dir, "trace.*")))(t) {
		for line := range strings.Lines(string(testenv.Must(os.ReadFile(path))(t))) {
			if m := callLine.FindStringSubmatch(line); m != nil {
				start := testenv.Must(strconv.ParseFloat(m[1], 64))(t)
				calls = append(calls, call{m[2], m[3], m[4], start, start + testenv.Must(strconv.ParseFloat(m[5], 64))(t)})
			}
		}
	}
	return calls
}

// countAnswers counts the successes, and those that began before their event had
// been written to the store's log, and a later sync of that file had ended.
func countAnswers(calls []call) (all, early int) {
	slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(a.start, b.start) })
	// These are by event, but for asked, which is by socket.
	asked, written, durable := map[string]string{}, map[string]call{}, map[string]float64{}
	for _, c := range calls {
		isLog := strings.HasSuffix(c.file, "-wal") || strings.Contains(c.file, "/pg_wal/")
		switch {
		case isLog && strings.HasSuffix(c.name, "sync"):
			for event, write := range written {
				if durable[event] == 0 && write.file == c.file && write.end <= c.start {
					durable[event] = c.end
				}
			}
		case isLog && strings.Contains(c.name, "write"):
			for _, event := range tracer.FindAllString(c.data, -1) {
				if _, seen := written[event]; !seen {
					written[event] = c
				}
			}
		case c.name == "read" && strings.HasPrefix(c.data, `, "POST /hooks/`):
			asked[c.file] = tracer.FindString(c.data)
		case c.name == "write" && strings.HasPrefix(c.data, `, "HTTP/1.1 200`):
			all++
			if at := durable[asked[c.file]]; at == 0 || at > c.start {
				early++
			}
		}
	}
	return all, early
}

// Each event is sent twice at once, since a repeat must wait for the sync too.
func TestSyncPrecedesAnswer(t *testing.T) {
	t.Parallel()
	const copies, together, rounds = 2, 8, 10
	const requests = copies * together * rounds
	for name, c := range map[string]struct {
		postgres  []string
		wantEarly int
	}{
		"SQLite":                        {nil, 0},
		"PostgreSQL":                    {[]string{"fsync=on"}, 0},
		"PostgreSQL that does not sync": {[]string{"fsync=off"}, requests},
	} {
		t.Run(name, func(t *testing.T) {
			n, stop := newNode(t, "gateway", "postern.db"), func() []call { return nil }
			if c.postgres != nil {
				server := testenv.NewPostgres(t, c.postgres...)
				n.store = server.Database(t)
				dir := server.RestartUnder(func(dir string) []string { return straceTo(t, dir) })
				stop = func() []call {
					server.Crash()
					return readTrace(t, dir)
				}
			}
			testenv.Check(t, os.WriteFile(filepath.Join(n.dir, "postern.yaml"), fmt.Appendf(nil,
				"{listen: %q, admin_listen: '127.0.0.1:0', store: %q, sources: {stripe: {provider: stripe, keys: {id: v1, secret: %s}}}}",
				n.listen, n.store, secretOf(firstKey)), 0o600))
			args := append(straceTo(t, n.dir), checkout.Program(t, "postern"), "serve")
			n.newCommand = func() *exec.Cmd { return exec.CommandContext(t.Context(), args[0], args[1:]...) } //nolint:gosec // Our own.
			n.start()
			testenv.Eventually(t, "the gateway", n.answers)

			transport := &http.Transport{MaxIdleConnsPerHost: copies * together}
			defer transport.CloseIdleConnections()
			for round := range rounds {
				var sending sync.WaitGroup
				for i := range copies * together {
					e := event{round, i / copies}
					// The end of a page can split only one of the two.
					r := callback(firstKey, time.Now(), bodyOf(e, strings.Repeat(fmt.Sprint("traced-", round*together+e.step, "-"), 2)))
					sending.Go(func() {
						if a, err := testenv.Do(t.Context(), transport, http.MethodPost, "http://"+n.listen+r.path,
							r.header, strings.NewReader(r.body)); a.Status != http.StatusOK {
							t.Errorf("got %+v, %v", a, err)
						}
					})
				}
				sending.Wait()
			}
			n.end(syscall.SIGTERM)
			<-n.exited
			if all, early := countAnswers(append(readTrace(t, n.dir), stop()...)); all != requests || early != c.wantEarly {
				t.Errorf("%d of %d answers came before a sync, want %d of %d", early, all, c.wantEarly, requests)
			}
		})
	}
}
