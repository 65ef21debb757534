// Package outbound takes alerts to a webhook, Slack and Telegram, and asks the
// user's service about stuck payments. Its errors hold no URL and no token.
package outbound

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/signing"
)

// An Endpoint takes JSON by POST. With keys, it is signed as Standard Webhooks.
type Endpoint struct {
	Client *http.Client
	URL    string
	Keys   signing.Keys
}

// A message is an event as Standard Webhooks lays one out.
type message[T any] struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      T         `json:"data"`
}

type answer struct {
	body       []byte
	retryAfter time.Duration
}

const maxAnswer = 64 << 10

// post returns an error, beside the answer, unless that is a 2xx.
func post[T any](ctx context.Context, e Endpoint, id string, payload T) (answer, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(body))
	if err != nil {
		return answer{}, errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Postern")
	if len(e.Keys) > 0 {
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		request.Header.Set("Webhook-Id", id)
		request.Header.Set("Webhook-Timestamp", timestamp)
		request.Header.Set("Webhook-Signature", e.Keys.Sign(id, timestamp, body))
	}
	response, err := e.Client.Do(request)
	if err != nil {
		return answer{}, httpclient.WithoutURL(err)
	}
	defer response.Body.Close()
	a := answer{retryAfter: httpclient.RetryAfter(response.Header)}
	a.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode/100 != 2 {
		// An error page may repeat the path, which for chat services is the credential.
		text := string(a.body)
		for part := range strings.SplitSeq(request.URL.Path, "/") {
			if len(part) >= 16 {
				text = strings.ReplaceAll(text, part, "[removed]")
			}
		}
		err = fmt.Errorf("answered %d %s", response.StatusCode, strings.TrimSpace(text[:min(len(text), 160)]))
	}
	return a, err
}
