package spec

import (
	"time"

	"github.com/postern/postern/internal/scheme"
)

// Alerts says when alerts fire, and where they are sent besides the log and the metrics.
type Alerts struct {
	// Disabled names the alerts that never fire.
	Disabled []string
	// Window is the time over which requests are counted.
	Window                                       time.Duration
	SignatureFailures, Replays, DeliveryFailures int
	BacklogAge, ClockSkew, SlowAck               time.Duration
	// OldKeyAfter is how long a replaced key may stay in use.
	OldKeyAfter time.Duration
	// KeyExpiry is how long before a key expires the alert fires.
	KeyExpiry time.Duration

	Webhook, Slack, Telegram Endpoint
	TelegramChat             string
}

// The names of the channels. They are stored, and are metric labels.
const (
	WebhookChannel  = "webhook"
	SlackChannel    = "slack"
	TelegramChannel = "telegram"
)

// Channels names the channels that are configured.
func (a Alerts) Channels() (names []string) {
	if a.Webhook.URL != "" {
		names = append(names, WebhookChannel)
	}
	if a.Slack.URL != "" {
		names = append(names, SlackChannel)
	}
	if a.Telegram.URL != "" {
		names = append(names, TelegramChannel)
	}
	return names
}

// defaultAlerts suit a few callbacks a day as well as thousands a second.
func defaultAlerts() Alerts {
	return Alerts{
		Window: 5 * time.Minute, SignatureFailures: 10, Replays: 50, DeliveryFailures: 5,
		BacklogAge: 15 * time.Minute, ClockSkew: 15 * time.Second, SlowAck: time.Second,
		OldKeyAfter: time.Hour, KeyExpiry: 7 * 24 * time.Hour,
	}
}

// The names of the alerts. They are stored, and users have them in configurations and monitoring rules.
const (
	SignatureFailures    = "signature_failures"
	UnexpectedValues     = "unexpected_values"
	ReplayBurst          = "replay_burst"
	SourceQuarantined    = "source_quarantined"
	SourceSilent         = "source_silent"
	SlowAcknowledgements = "slow_acknowledgements"
	ClockSkew            = "clock_skew"
	OldKeyInUse          = "old_key_in_use"
	ExpiredKeyInUse      = "expired_key_in_use"
	KeyExpiring          = "key_expiring"
	KeyUnusable          = "key_unusable"
	DestinationFailing   = "destination_failing"
	BacklogGrowing       = "backlog_growing"
	DeadLetters          = "dead_letters"
	DeliveriesOrphaned   = "deliveries_orphaned"
	PaymentStuck         = "payment_stuck"
	DestinationDisabled  = "destination_disabled"
	SuspectDuplicates    = "suspect_duplicates"
	EventDamaged         = "event_damaged"
	StoreLostCommits     = "store_lost_commits"
	StoreRestored        = "store_restored"
	PaymentReview        = "payment_review"
	PaymentConflict      = "payment_conflict"
	PaymentsBehind       = "payments_behind"
	LookupsFailing       = "lookups_failing"
	LookupsBehind        = "lookups_behind"
	EventsFiltered       = "events_filtered"

	ErasedPayloadReturned = "erased_payload_returned"
)

// AlertNames lists every alert.
func AlertNames() []string {
	return []string{
		SignatureFailures, ReplayBurst, SourceQuarantined, SourceSilent, SlowAcknowledgements, ClockSkew, OldKeyInUse,
		ExpiredKeyInUse, KeyExpiring, KeyUnusable, DestinationFailing, BacklogGrowing, DeadLetters,
		DeliveriesOrphaned, PaymentStuck, UnexpectedValues, DestinationDisabled, SuspectDuplicates, EventDamaged,
		StoreLostCommits, PaymentReview, PaymentConflict, PaymentsBehind, LookupsFailing, LookupsBehind, EventsFiltered,
		StoreRestored, ErasedPayloadReturned,
	}
}

// AlertFor returns the name of the alert that counts a source's rejections with that reason.
func AlertFor(reason scheme.Reason) string {
	switch reason {
	case scheme.StaleTimestamp, scheme.FutureTimestamp:
		return ReplayBurst
	case scheme.ExpiredKey:
		return ExpiredKeyInUse
	case scheme.UnexpectedValue:
		return UnexpectedValues
	default:
		return SignatureFailures
	}
}
