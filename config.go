package postern

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify"
)

// A Config describes a gateway. It needs a store and a source.
type Config struct {
	// The caller closes Store, after Run has returned.
	Store   inbox.Store
	Sources []Source

	// MasterKeys are 32 bytes in base64. The first encrypts the keys that are added at run time, and each decrypts.
	// Without one, none can be added or used. [New] fails if one of these sources has a stored key that they cannot
	// decrypt.
	MasterKeys []keyring.Secret
	// SkipUnusableKeys starts without such keys, so callbacks signed with them are refused. Set it if the master key is
	// lost, or if this process only delivers.
	SkipUnusableKeys bool
	// EncryptPayloads encrypts bodies, headers and handlers' errors in the store, and converts the ones that it already
	// has. It needs MasterKeys. From then on, [New] fails unless they can decrypt the store.
	EncryptPayloads bool
	// LostMasterKeys gives up the payloads under those keys. The error of [New] names the fingerprint to put here.
	LostMasterKeys []string
	// TrustedProxies are the peers that are believed when they name a request's sender. They do that in
	// X-Forwarded-For, or in ClientIPHeader if that is set.
	TrustedProxies []netip.Prefix
	ClientIPHeader string
	// AdminTrustedProxies and AdminClientIPHeader do the same for [Gateway.Admin], to which the two above do not apply.
	AdminTrustedProxies []netip.Prefix
	AdminClientIPHeader string
	// Retention is how long completed events are kept, by default 30 days. Their dedupe keys are kept for ever.
	Retention time.Duration
	// ShutdownTimeout defaults to 10 seconds.
	ShutdownTimeout time.Duration
	// Log gets a line for each request and attempt. The default is slog's.
	// Answers wait for it, so it must not block.
	Log *slog.Logger
}

// A Source is one URL that a provider posts to.
type Source struct {
	// Name is the last part of that URL. History is kept under it, so change it only with RenamedFrom.
	Name, RenamedFrom string
	// Verify names the provider, your account there and its keys. Its Log is not used.
	Verify verify.Config
	// Fields is YAML that replaces the preset's event_id, event_type, object_id, object_kind, status or statuses, such
	// as "object_id: order.id". It may also add to the preset's varies, and replace entries of its payment block.
	// Under lookup, it may describe the provider's API.
	Fields string
	// AllowIPs is empty to allow any address.
	AllowIPs []netip.Prefix
	// ForwardTarget takes URLs such as /hooks/shop/4711?x=1, and passes "/4711?x=1" on in each event's header
	// Postern-Unverified-Target. Nothing signs it, so do not trust it.
	ForwardTarget bool
	// Deliver is empty to leave delivery to other processes, or only to store.
	Deliver []Destination

	// A payment that has had no final status for ReconcileAfter, by default a day, raises an alert. If Reconcile is not
	// nil, it is asked about that payment. Its context ends after 15 seconds.
	ReconcileAfter time.Duration
	Reconcile      inbox.Reconciler
	// QuarantineReplays is how many distinct replays in a minute stop delivery for 15 minutes. A negative number means
	// never. The default is 20 if the provider signs a new time on each attempt, and otherwise never.
	QuarantineReplays int

	// Lookup, unless it is nil, makes the gateway ask the provider's API. A provider whose callbacks do not prove the
	// money needs it.
	Lookup *Lookup

	// A paid payment that fails a check is sent as "payment.review", and has no credit until it is accepted.
	// AllowShort is the share of the due amount that may be missing, such as "0.5%". AcceptTestPayments passes payments
	// that were made in test mode. RequireOrder passes only those whose order is registered.
	AllowShort         string
	AcceptTestPayments bool
	RequireOrder       bool
	// OrderScope keeps this source's order ids apart from those of sources with another scope.
	OrderScope string
}

// A Lookup says how to ask a provider's API, which only reads. The gateway then confirms each payment before it
// announces it, and asks about the payments that have not ended after ReconcileAfter. If the API needs the name of your
// shop or merchant account, set Account in the source's Verify.
type Lookup struct {
	// Only some providers have an APISecret.
	APIKey, APISecret keyring.Secret
	// URL replaces the scheme and the host of the provider's API, for a server of your own or a sandbox.
	URL string
	// InsecureSkipConfirm announces a payment on its callback alone.
	InsecureSkipConfirm bool
	// Interval is the least time between two requests, for all processes together. The default depends on the provider.
	Interval time.Duration
	// Timeout limits one request, by default to 10 seconds.
	Timeout time.Duration
}

// A Destination is a function or an HTTP app that gets a source's events. The events of one payment come one at a time,
// in order.
type Destination struct {
	// Name defaults to "handler" for a source's only destination. Its queue is kept under it, so change it only with
	// RenamedFrom. Processes that use one name share that queue, and each event goes to one of them.
	Name, RenamedFrom string
	// Set one of these.
	Handle   inbox.Handler
	HandleTx inbox.TxHandler
	HTTP     *HTTPApp

	// Payments makes the destination get a message for each change of a payment, instead of the provider's events.
	// A function finds it in the delivery's Payment field. It cannot be changed while deliveries are pending.
	Payments bool

	// Types holds patterns such as "charge.*". Nil takes every event.
	Types []string
	// Where maps signed fields, such as "livemode", to patterns. Each field must hold one of its patterns. With Payments,
	// the fields are those of the message, such as "data.order_id". Nil takes every event.
	Where map[string][]string
	// SkipStale leaves out an event that the destination would get as Stale.
	SkipStale bool
	// Retry holds the waits between attempts. Nil spans three days, and an empty slice means no retries.
	Retry []time.Duration
	// Timeout ends an attempt's context, by default after 15 seconds.
	Timeout time.Duration
	// Concurrency limits the attempts in progress. The default is 32, or 8 with HandleTx.
	Concurrency int
}
