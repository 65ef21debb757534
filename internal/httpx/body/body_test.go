package body_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/testenv"
)

// A connection ends a read when its deadline is put in the past.
type connection struct {
	http.ResponseWriter
	sender *io.PipeWriter
}

func (c connection) SetReadDeadline(t time.Time) error {
	if !t.After(time.Now()) {
		c.sender.CloseWithError(errors.New("cut"))
	}
	return nil
}

func TestStalledBodyMakesWayAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 100 << 10
		budget, text := body.NewBudget(2*size), strings.Repeat("x", size)
		request := func(from io.Reader) *http.Request {
			r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", from)
			r.ContentLength = size
			return r
		}
		stall := func() (*io.PipeWriter, chan error) {
			reader, sender := io.Pipe()
			result := make(chan error, 1)
			go func() {
				hold := budget.Hold(connection{sender: sender})
				defer hold.Release()
				_, err := hold.Read(request(reader), size)
				result <- err
			}()
			testenv.Must(io.WriteString(sender, text[1:]))(t)
			return sender, result
		}
		_, older := stall()
		sender, newer := stall()

		start, genuine := time.Now(), budget.Hold(nil)
		got, err := genuine.Read(request(strings.NewReader(text)), size)
		if string(got) != text || time.Since(start) > 0 {
			t.Errorf("got %d bytes and %v after %s", len(got), err, time.Since(start))
		}
		if err := <-older; !errors.Is(err, body.ErrBusy) {
			t.Errorf("the older body got %v, want ErrBusy", err)
		}
		testenv.Must(io.WriteString(sender, "x"))(t)
		testenv.Check(t, sender.Close())
		testenv.Check(t, <-newer)

		// A body that is whole is never cut, so now there is no room.
		testenv.Must(budget.Hold(nil).Read(request(strings.NewReader(text)), size))(t)
		if _, err := budget.Hold(nil).Read(request(strings.NewReader(text)), size); !errors.Is(err, body.ErrBusy) {
			t.Errorf("got %v, want ErrBusy", err)
		}
		genuine.Release()
		testenv.Must(budget.Hold(nil).Read(request(strings.NewReader(text)), size))(t)
	})
}
