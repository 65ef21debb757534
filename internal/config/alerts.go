package config

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

func (l *Loader) readAlerts(v yamlread.Value, a spec.Alerts) spec.Alerts {
	o := v.Object("disable", "window", "signature_failures", "replays", "delivery_failures", "backlog_age",
		"clock_skew", "slow_ack", "old_key_after", "key_expiry", "webhook", "slack", "telegram")
	const most = 1_000_000_000
	a.Disabled = o.Get("disable").Words()
	a.Window = o.Get("window").Duration(a.Window)
	a.SignatureFailures = o.Get("signature_failures").Int(a.SignatureFailures, 1, most)
	a.Replays = o.Get("replays").Int(a.Replays, 1, most)
	a.DeliveryFailures = o.Get("delivery_failures").Int(a.DeliveryFailures, 1, most)
	a.BacklogAge = o.Get("backlog_age").Duration(a.BacklogAge)
	a.ClockSkew = o.Get("clock_skew").Duration(a.ClockSkew)
	a.SlowAck = o.Get("slow_ack").Duration(a.SlowAck)
	a.OldKeyAfter = o.Get("old_key_after").Duration(a.OldKeyAfter)
	a.KeyExpiry = o.Get("key_expiry").Duration(a.KeyExpiry)
	if hook := o.Get("webhook").Object("url", "secret", "secret_file", "insecure_unsigned"); hook.Present() {
		a.Webhook = l.readEndpoint(hook, "the URL that is to get alerts")
	}
	if slack := o.Get("slack").Object("url"); slack.Present() {
		a.Slack.URL = readSecureURL(slack.Require("url", "give the URL of an incoming webhook"), "")
	}
	if telegram := o.Get("telegram").Object("token", "chat_id", "api_url"); telegram.Present() {
		token := telegram.Require("token", "give the bot's token, from BotFather")
		word := strings.TrimPrefix(token.Word(""), "bot")
		if !botToken.MatchString(word) {
			token.Errorf("must be a bot's token, which is digits, a colon and letters")
		}
		base := readSecureURL(telegram.Get("api_url"), "https://api.telegram.org")
		a.Telegram.URL = strings.TrimSuffix(base, "/") + "/bot" + url.PathEscape(word) + "/sendMessage"
		a.TelegramChat = telegram.Require("chat_id", `give the chat's number, or a channel's "@name"`).Word("")
	}
	return a
}

var botToken = regexp.MustCompile(`^\d+:[\w-]+$`)

// readSecureURL reads a URL that holds a credential, or will be given one.
func readSecureURL(v yamlread.Value, def string) string {
	if !v.Present() {
		return def
	}
	u := readHTTPURL(v, "the service's URL")
	if u == nil {
		return ""
	}
	if !isSecure(u) {
		v.Errorf("must be https: the credential is in the URL")
	}
	return u.String()
}
