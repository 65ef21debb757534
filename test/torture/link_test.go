//go:build linux

package torture

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// A valve holds up those who pass it while it is shut.
type valve struct{ mu sync.RWMutex }

func (v *valve) pass() {
	v.mu.RLock()
	defer v.mu.RUnlock()
}

func (v *valve) shut() (open func()) {
	v.mu.Lock()
	return v.mu.Unlock
}

type valvedWriter struct {
	io.Writer
	*valve
}

func (w valvedWriter) Write(p []byte) (int, error) {
	w.pass()
	return w.Writer.Write(p)
}

// A link forwards TCP connections, until it is stalled or cut.
type link struct {
	address           string
	requests, answers valve
	conns             sync.Map
}

func newLink(t *testing.T, to string) *link {
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	l := &link{address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		l.drop()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = near.Close() }()
				if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", to); err == nil {
					l.forward(near, far)
				}
			}()
		}
	}()
	return l
}

func (l *link) forward(near, far net.Conn) {
	l.conns.Store(near, nil)
	defer l.conns.Delete(near)
	go func() {
		defer func() { _ = far.Close() }()
		pump(far, near, &l.requests)
	}()
	pump(near, far, &l.answers)
}

func pump(to io.Writer, from io.Reader, v *valve) { _, _ = io.Copy(valvedWriter{to, v}, from) }

func (l *link) drop() {
	for conn := range l.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

// stall loses nothing: what was sent meanwhile arrives late.
func (l *link) stall() (heal func()) {
	requests, answers := l.requests.shut(), l.answers.shut()
	return func() {
		requests()
		answers()
	}
}

// cut lets requests through and loses their answers, so that whoever sent one
// cannot know what became of it.
func (l *link) cut() (heal func()) {
	open := l.answers.shut()
	return func() {
		l.drop()
		open()
	}
}
