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
	if hook := o.Get("webhook").Object(endpointFields()...); hook.Present() {
		a.Webhook = l.readEndpoint(hook, "the URL that is to get alerts")
	}
	if slack := o.Get("slack").Object("url", "url_file"); slack.Present() {
		address := l.requireSecret(slack, "url", "give the URL of an incoming webhook")
		a.Slack.URL = readSecureURL(address.Value, address.word())
	}
	if telegram := o.Get("telegram").Object("token", "token_file", "chat_id", "api_url"); telegram.Present() {
		token := l.requireSecret(telegram, "token", "give the bot's token, from BotFather")
		word := strings.TrimPrefix(token.word(), "bot")
		if !botToken.MatchString(word) {
			token.Errorf("must be a bot's token, which is digits, a colon and letters")
		}
		address := telegram.Get("api_url")
		base := readSecureURL(address, address.Word("https://api.telegram.org"))
		a.Telegram.URL = strings.TrimSuffix(base, "/") + "/bot" + url.PathEscape(word) + "/sendMessage"
		a.TelegramChat = telegram.Require("chat_id", `give the chat's number, or a channel's "@name"`).Word("")
	}
	return a
}

var botToken = regexp.MustCompile(`^\d+:[\w-]+$`)

// readSecureURL checks the text of v, a URL that holds a credential or will be given one.
func readSecureURL(v yamlread.Value, text string) string {
	u := spec.ParseHTTPURL(text)
	if u == nil {
		v.Errorf("must start with http:// or https://; give the service's URL")
		return ""
	}
	if !isSecure(u) {
		v.Errorf("must be https: the credential is in the URL")
	}
	return u.String()
}
