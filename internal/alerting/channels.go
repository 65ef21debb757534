package alerting

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// A channel is a place that alerts are sent to.
type channel struct {
	name string
	send func(context.Context, model.Alert) (httpclient.Answer, error)
}

// channels returns the channels that are configured.
func channels(a spec.Alerts, clients *httpclient.Pool) (all []channel) {
	for _, name := range a.Channels() {
		switch name {
		case spec.WebhookChannel:
			all = append(all, webhook(clients, a.Webhook))
		case spec.SlackChannel:
			all = append(all, slack(clients, a.Slack))
		case spec.TelegramChannel:
			all = append(all, telegram(clients, a.Telegram, a.TelegramChat))
		}
	}
	return all
}

// webhook posts each alert as alert.firing, and later as alert.resolved.
func webhook(clients *httpclient.Pool, e spec.Endpoint) channel {
	return channel{spec.WebhookChannel, func(ctx context.Context, a model.Alert) (httpclient.Answer, error) {
		event := httpclient.Event{Type: "alert." + a.State, Timestamp: a.FiredAt, Data: api.AlertOf(a)}
		if !a.ResolvedAt.IsZero() {
			event.Timestamp = a.ResolvedAt
		}
		// An alert fires again when its severity changes, and that must not look like a duplicate.
		id := fmt.Sprintf("%s_%d_%s", a.ID, a.FiredAt.UnixMilli(), a.State)
		return clients.Post(ctx, e, id, event)
	}}
}

// chatText returns plain text that is within every chat service's size limit.
func chatText(a model.Alert) string {
	if !a.ResolvedAt.IsZero() {
		return fmt.Sprintf("Resolved: %s, %s", a.Name, a.Subject)
	}
	return fmt.Sprintf("Postern %s: %s, %s\n%s\nNext: %s\n%s",
		a.Severity, a.Name, a.Subject, a.Summary, a.NextStep, a.Clears)
}

// slack posts to an incoming webhook.
func slack(clients *httpclient.Pool, e spec.Endpoint) channel {
	type message struct {
		Text   string `json:"text"`
		Markup bool   `json:"mrkdwn"`
		Links  bool   `json:"unfurl_links"`
		Media  bool   `json:"unfurl_media"`
	}
	return channel{spec.SlackChannel, func(ctx context.Context, a model.Alert) (httpclient.Answer, error) {
		// Slack interprets these three characters even without markup, as in <!channel>.
		text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(chatText(a))
		return clients.Post(ctx, e, "", message{Text: text})
	}}
}

// telegram posts to a bot's sendMessage method.
func telegram(clients *httpclient.Pool, e spec.Endpoint, chatID string) channel {
	type preview struct {
		Disabled bool `json:"is_disabled"`
	}
	// Without parse_mode, the text is not read as markup.
	type message struct {
		ChatID  string  `json:"chat_id"`
		Text    string  `json:"text"`
		Preview preview `json:"link_preview_options"`
	}
	return channel{spec.TelegramChannel, func(ctx context.Context, a model.Alert) (httpclient.Answer, error) {
		answer, err := clients.Post(ctx, e, "", message{chatID, chatText(a), preview{true}})
		var result struct {
			OK         bool `json:"ok"`
			Parameters struct {
				RetryAfter int32 `json:"retry_after"`
			} `json:"parameters"`
		}
		readable := json.Unmarshal(answer.Body, &result) == nil
		if err == nil && (!readable || !result.OK) {
			err = errors.New(`the answer does not say "ok": true`)
		}
		answer.RetryAfter = max(answer.RetryAfter, time.Duration(result.Parameters.RetryAfter)*time.Second)
		return answer, err
	}}
}
