//go:build linux

package torture

import (
	"bufio"
	"bytes"
	"context"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/postern/postern/internal/testenv"
)

// A node is a gateway or a ledger, whose processes come and go. Senders use only
// its addresses and its load.
type node struct {
	t           *testing.T
	name, dir   string
	listen      string
	link        *link
	admin       string
	apis        [len(apiNames)]string
	store       string
	program     atomic.Pointer[string]
	newCommand  func() *exec.Cmd
	load        atomic.Int64
	process     *exec.Cmd
	exited      chan struct{}
	log         []string
	serving     bool
	ended, down bool
}

func newNode(t *testing.T, name, store string) *node {
	n := &node{t: t, name: name, store: store, dir: t.TempDir(), listen: testenv.FreeAddress(t)}
	n.link = newLink(t, n.listen)
	t.Cleanup(func() {
		if n.process == nil {
			return
		}
		if n.kill(); t.Failed() {
			t.Logf("%s:\n%s", n.name, strings.Join(n.log, "\n"))
		}
	})
	return n
}

func (n *node) start() {
	process, exited := n.newCommand(), make(chan struct{})
	process.Dir = n.dir
	lines := bufio.NewScanner(testenv.Must(process.StderrPipe())(n.t))
	testenv.Check(n.t, process.Start())
	n.process, n.exited, n.serving, n.ended = process, exited, false, false
	go func() {
		defer close(exited)
		for lines.Scan() {
			n.keep(lines.Bytes())
		}
		_ = process.Wait() // Its state says the same.
	}()
}

// keep holds the last lines that are not about one request or attempt.
func (n *node) keep(line []byte) {
	const kept = 60
	for _, routine := range []string{
		`"msg":"request"`, `"msg":"attempt"`, `"msg":"api request"`, `"msg":"payment"`, `"msg":"filtered"`, `"msg":"lookup"`,
		`"alert":"payment_`, ` request provider=`, ` attempt `, ` INFO payment `,
	} {
		if bytes.Contains(line, []byte(routine)) {
			return
		}
	}
	if bytes.HasPrefix(line, []byte("panic:")) || bytes.HasPrefix(line, []byte("fatal error:")) {
		n.t.Errorf("%s: %s", n.name, line)
	}
	n.log = append(n.log[max(0, len(n.log)-kept):], string(line))
}

// tend does what a service manager would. A process may give up on starting while
// its database is away, but one that has served must stay up.
func (n *node) tend() {
	select {
	case <-n.exited:
		if n.serving && !n.ended {
			n.t.Errorf("%s ended by itself (%s):\n%s", n.name, n.process.ProcessState, strings.Join(n.log, "\n"))
		}
		if n.serving = false; !n.down {
			n.start()
		}
	default:
		n.serving = n.serving || n.answers()
	}
}

func (n *node) answers() bool {
	ctx, cancel := context.WithTimeout(n.t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := testenv.Do(ctx, &http.Transport{DisableKeepAlives: true}, http.MethodGet, "http://"+n.listen, nil, nil)
	return err == nil
}

func (n *node) signal(s syscall.Signal) { _ = n.process.Process.Signal(s) } // It may have ended.

// end keeps the node down until it is healed.
func (n *node) end(s syscall.Signal) (heal func()) {
	n.ended, n.down = true, true
	n.signal(s)
	return func() { n.down = false }
}

func (n *node) kill() (heal func()) {
	heal = n.end(syscall.SIGKILL)
	<-n.exited
	return heal
}

func (n *node) freeze() (heal func()) {
	n.signal(syscall.SIGSTOP)
	return func() { n.signal(syscall.SIGCONT) }
}

// limitFiles makes every write beyond that place in a file fail.
func (n *node) limitFiles(at uint64) (heal func()) {
	limit := func(size uint64) {
		err := unix.Prlimit(n.process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil)
		if err != syscall.ESRCH { //nolint:errorlint // A bare errno.
			testenv.Check(n.t, err)
		}
	}
	limit(at)
	return func() { limit(unix.RLIM_INFINITY) }
}
