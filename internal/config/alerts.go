package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/watch"
	"github.com/postern/postern/internal/yamlread"
)

// Alerts says when they fire, and where they go beside the log and the metrics.
type Alerts struct {
	watch.Thresholds
	Webhook, Slack, Telegram Endpoint
	TelegramChat             string
}

func (l *Loader) readAlerts(v yamlread.Value) Alerts {
	o := v.Object("disable", "window", "signature_failures", "replays", "delivery_failures", "backlog_age", "clock_skew", "slow_ack",
		"old_key_after", "key_expiry", "webhook", "slack", "telegram")
	const most = 1_000_000_000
	def := watch.DefaultThresholds()
	a := Alerts{Thresholds: watch.Thresholds{
		Window:            o.Get("window").Duration(def.Window),
		SignatureFailures: o.Get("signature_failures").Int(def.SignatureFailures, 1, most),
		Replays:           o.Get("replays").Int(def.Replays, 1, most),
		DeliveryFailures:  o.Get("delivery_failures").Int(def.DeliveryFailures, 1, most),
		BacklogAge:        o.Get("backlog_age").Duration(def.BacklogAge),
		ClockSkew:         o.Get("clock_skew").Duration(def.ClockSkew),
		SlowAck:           o.Get("slow_ack").Duration(def.SlowAck),
		OldKeyAfter:       o.Get("old_key_after").Duration(def.OldKeyAfter),
		KeyExpiry:         o.Get("key_expiry").Duration(def.KeyExpiry),
	}}
	if a.Window < time.Second || a.Window > model.LongestWindow {
		o.Get("window").Errorf("must be from 1s to %s", yamlread.FormatDuration(model.LongestWindow))
	}
	if a.ClockSkew < 2*time.Second {
		o.Get("clock_skew").Errorf("must be at least 2s, as most signed times are whole seconds")
	}
	for _, item := range o.Get("disable").List() {
		if a.Off = append(a.Off, item.Word("")); !slices.Contains(watch.AlertNames(), item.Word("")) {
			item.Errorf("must be one of %s", strings.Join(watch.AlertNames(), ", "))
		}
	}
	if hook := o.Get("webhook").Object("url", "secret", "secret_file", "insecure_unsigned"); hook.Present() {
		a.Webhook = l.readEndpoint(hook, "the URL that is to get alerts")
	}
	if slack := o.Get("slack").Object("url"); slack.Present() {
		a.Slack.URL = readSecureURL(slack.Require("url", "give that of an incoming webhook"), "")
	}
	if telegram := o.Get("telegram").Object("token", "chat_id", "api_url"); telegram.Present() {
		token := telegram.Require("token", "give the bot's, from BotFather")
		word := strings.TrimPrefix(token.Word(""), "bot")
		if !botToken.MatchString(word) {
			token.Errorf("must be a bot's token, which is digits, a colon and letters")
		}
		a.Telegram.URL = strings.TrimSuffix(readSecureURL(telegram.Get("api_url"), "https://api.telegram.org"), "/") + "/bot" + url.PathEscape(word) + "/sendMessage"
		a.TelegramChat = telegram.Require("chat_id", `give the chat's number, or a channel's "@name"`).Word("")
	}
	return a
}

var botToken = regexp.MustCompile(`^\d+:[\w-]+$`)

// readSecureURL reads one that is, or will hold, a credential.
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
