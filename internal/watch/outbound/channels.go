package outbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/watch"
)

// Webhook posts each alert as alert.firing, and then as alert.resolved.
func Webhook(e Endpoint) watch.Channel {
	return watch.Channel{Name: "webhook", Send: func(ctx context.Context, a model.Alert) (time.Duration, error) {
		m := message[model.Alert]{"alert." + a.State, a.FiredAt, a}
		// An alert fires again when its severity changes, and that must not look like a duplicate.
		id := fmt.Sprintf("%s_%d_%s", a.ID, a.FiredAt.UnixMilli(), a.State)
		if !a.ResolvedAt.IsZero() {
			m.Timestamp = a.ResolvedAt
		}
		answer, err := post(ctx, e, id, m)
		return answer.retryAfter, err
	}}
}

// chatText is plain text, and within every chat service's limit.
func chatText(a model.Alert) string {
	if !a.ResolvedAt.IsZero() {
		return fmt.Sprintf("Resolved: %s, %s", a.Name, a.Subject)
	}
	return fmt.Sprintf("Postern %s: %s, %s\n%s\nNext: %s", a.Severity, a.Name, a.Subject, a.Summary, a.NextStep)
}

// Slack posts to an incoming webhook.
func Slack(e Endpoint) watch.Channel {
	type chat struct {
		Text   string `json:"text"`
		Markup bool   `json:"mrkdwn"`
		Links  bool   `json:"unfurl_links"`
		Media  bool   `json:"unfurl_media"`
	}
	// Slack reads these three even without markup, as in <!channel>.
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	return watch.Channel{Name: "slack", Send: func(ctx context.Context, a model.Alert) (time.Duration, error) {
		answer, err := post(ctx, e, "", chat{Text: escaper.Replace(chatText(a))})
		return answer.retryAfter, err
	}}
}

// Telegram posts to a bot's sendMessage method.
func Telegram(e Endpoint, chatID string) watch.Channel {
	type preview struct {
		Disabled bool `json:"is_disabled"`
	}
	// Without parse_mode, the text is not read as markup.
	type chat struct {
		ChatID  string  `json:"chat_id"`
		Text    string  `json:"text"`
		Preview preview `json:"link_preview_options"`
	}
	return watch.Channel{Name: "telegram", Send: func(ctx context.Context, a model.Alert) (time.Duration, error) {
		answer, err := post(ctx, e, "", chat{chatID, chatText(a), preview{true}})
		var result struct {
			OK         bool `json:"ok"`
			Parameters struct {
				RetryAfter int32 `json:"retry_after"`
			} `json:"parameters"`
		}
		if readable := json.Unmarshal(answer.body, &result) == nil; err == nil && (!readable || !result.OK) {
			err = errors.New(`the answer does not say "ok": true`)
		}
		return max(answer.retryAfter, time.Duration(result.Parameters.RetryAfter)*time.Second), err
	}}
}
