package listen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/telemetry"
)

// announce shows a message as "postern dev" shows a callback.
func (l *Listener) announce(m api.LeasedMessage) {
	h := m.Headers
	if h["webhook-signature"] == "" {
		l.unsigned.Do(func() {
			l.Log.Warn("the messages are not signed; if your app checks signatures, give the destination the app's secret")
		})
	}
	payment := strings.TrimSpace(h["Postern-Object"] + " " + h["Postern-Status"])
	words := []string{h["Postern-Source"], "<- pulled", h["Postern-Event-Type"], payment, h["webhook-id"]}
	l.Log.Info(safetext.Line(strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "  ")))
}

// forward posts a message to the app, and shows the answer. The verdict has no Error if the app has taken the message.
func (l *Listener) forward(ctx context.Context, m api.LeasedMessage) (verdict api.Nack, unreached bool) {
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	start := time.Now()
	status, answer, err := l.post(ctx, m)
	verdict.Ack = api.Ack{Receipts: []string{m.Receipt}, HTTPStatus: status, Response: answer}
	switch {
	case err != nil && ctx.Err() != nil:
		verdict.Error = fmt.Sprintf("no answer within %s", l.Timeout)
	case err != nil:
		verdict.Error = err.Error()
		failure, isNetwork := errors.AsType[*net.OpError](err)
		unreached = isNetwork && failure.Op == "dial"
	case status/100 == 3:
		verdict.Error = fmt.Sprintf("answered %d; redirects are not followed, so set --forward to the final address", status)
	case status/100 != 2:
		verdict.Error = fmt.Sprintf("answered %d", status)
	}

	result, problem := "delivered", verdict.Error
	if problem != "" {
		result = "failed"
		if words := strings.Join(strings.Fields(answer), " "); words != "" {
			problem += fmt.Sprintf(": %.120s", words)
		}
	}
	h := m.Headers
	l.Log.Info(telemetry.AttemptMessage, "source", safetext.Line(h["Postern-Source"]), "destination", "app", "result", result,
		"id", safetext.Line(h["webhook-id"]), "attempt", safetext.Line(h["Postern-Attempt"]), "http_status", status,
		"duration_ms", time.Since(start).Milliseconds(), "stale", safetext.Line(h["Postern-Stale"]), "error", safetext.Line(problem))
	return verdict, unreached
}

func (l *Listener) post(ctx context.Context, m api.LeasedMessage) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.App.String(), bytes.NewReader(m.Body))
	if err != nil {
		return 0, "", httpclient.WithoutURL(err)
	}
	for name, value := range m.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("User-Agent", "Postern")
	response, err := l.Client.Do(request)
	if err != nil {
		return 0, "", httpclient.WithoutURL(err)
	}
	defer response.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(response.Body, model.MaxResponse)) // Only the status decides.
	return response.StatusCode, string(start), nil
}

// awaitApp returns once the app takes connections. Until then nothing is leased, so that no event uses up its retries while
// the app is being restarted.
func (l *Listener) awaitApp(ctx context.Context) {
	l.Log.Warn("the app is not running at " + l.App.Host + "; events wait at the gateway until it is")
	address := net.JoinHostPort(l.App.Hostname(), cmp.Or(l.App.Port(), l.App.Scheme))
	dialer := net.Dialer{Timeout: time.Second}
	for ctx.Err() == nil {
		if conn, err := dialer.DialContext(ctx, "tcp", address); err == nil {
			_ = conn.Close() // Nothing was sent.
			l.Log.Info("The app is running again.")
			return
		}
		job.Sleep(ctx, firstPause)
	}
}
