package api

import (
	"cmp"
	"time"

	"github.com/postern/postern/internal/model"
)

// A Status sums up the whole gateway. Node names the node that answered. Store is "sqlite" or "postgres".
type Status struct {
	Node     string       `json:"node"`
	Store    string       `json:"store"`
	Nodes    []model.Node `json:"nodes"`
	Sources  []Source     `json:"sources"`
	Alerts   []Alert      `json:"alerts"`
	Channels []Channel    `json:"channels"`
	// Encryption is absent if no running node encrypts payloads.
	Encryption *model.Conversion `json:"encryption,omitempty"`
}

// Sources lists the sources that the answering node has. After them come any others that still have pending deliveries,
// dead letters or holds.
type Sources struct {
	Sources []Source `json:"sources"`
}

// A Source is the state of one source, with the traffic of all nodes.
type Source struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	// State is the first of "quarantined", "paused", "failing" (a breaker is open) and "active" that applies. For a
	// source that the answering node lacks, it is "elsewhere" or "unconfigured", as for a [Destination].
	State string `json:"state"`
	Holds []Hold `json:"holds"`
	// Recent counts the requests of the last WindowSeconds.
	Recent        Traffic `json:"recent"`
	WindowSeconds int     `json:"window_seconds"`
	// QuietSince is the time of the last genuine request, or else when the source was first configured.
	QuietSince time.Time `json:"quiet_since,omitzero"`
	// The counts of a very large backlog may be up to a minute old.
	Destinations []Destination `json:"destinations"`
	Pending      int64         `json:"pending"`
	Dead         int64         `json:"dead"`
}

// Traffic counts requests. Untimely counts those outside the time window, and Invalid all other rejections.
type Traffic struct {
	New        int64 `json:"new"`
	Duplicates int64 `json:"duplicates"`
	Replays    int64 `json:"replays"`
	Invalid    int64 `json:"invalid"`
	Untimely   int64 `json:"untimely"`
}

// A Hold stops delivery for a source, or for one of its destinations.
type Hold struct {
	Source      string         `json:"source"`
	Destination string         `json:"destination,omitempty"`
	Kind        model.HoldKind `json:"kind"`
	Since       time.Time      `json:"since"`
	Until       time.Time      `json:"until,omitzero"`
	Reason      string         `json:"reason,omitempty"`
	Actor       string         `json:"actor,omitempty"`
	// Digest is the value of the parameter if_match that ends only this hold.
	Digest string `json:"digest"`
}

// A Holding is a source after a hold was set or lifted.
type Holding struct {
	Source
	// Changed is false if there was no hold to lift, or if Earlier lasts at least as long as the hold that was asked for.
	Changed bool `json:"changed"`
	// Earlier is the hold of the same kind that was in force. If Changed is set, it has been replaced.
	Earlier *Hold `json:"earlier,omitempty"`
}

// Destinations lists all queues.
type Destinations struct {
	Destinations []Destination `json:"destinations"`
}

// A Destination is the queue of one destination. Its Condition is "active", "paused", "quarantined", "disabled" (after
// a 410), "failing" (a breaker is open), "elsewhere" (only other nodes have it) or "unconfigured".
type Destination struct {
	Source      string    `json:"source"`
	Destination string    `json:"destination"`
	Pending     int64     `json:"pending"`
	Dead        int64     `json:"dead"`
	Oldest      time.Time `json:"oldest_pending,omitzero"`
	Condition   string    `json:"condition"`
	// BreakerOpenOn names the nodes whose breaker holds back attempts.
	BreakerOpenOn []string `json:"breaker_open_on,omitempty"`
}

// A Removal is the result of removing a destination.
type Removal struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Dropped     int64  `json:"dropped"`
}

// A History is the traffic of all nodes, step by step. Series leaves out the sources and APIs that had no traffic.
// The first step begins at Start, but counts only from Since. The last step is not complete yet.
type History struct {
	Range       string    `json:"range"`
	Start       time.Time `json:"start"`
	Since       time.Time `json:"since"`
	StepSeconds int       `json:"step_seconds"`
	Total       Series    `json:"total"`
	Series      []Series  `json:"series"`
}

// A Series has a number for each step. Keys has the new events of each key, by the key's id.
// Recovered counts the events that were rejected at first, when they arrived. They are in both Accepted and Rejected.
type Series struct {
	Source      string             `json:"source,omitempty"`
	API         string             `json:"api,omitempty"`
	Accepted    []int64            `json:"accepted"`
	Repeated    []int64            `json:"repeated"`
	Rejected    []int64            `json:"rejected"`
	Recovered   []int64            `json:"recovered"`
	AckMedianMS []int64            `json:"ack_p50_ms"`
	AckSlowMS   []int64            `json:"ack_p99_ms"`
	Keys        map[string][]int64 `json:"keys"`
}

// Audit is one page of the audit log, newest first.
type Audit struct {
	Records []Record `json:"records"`
	More
}

// A Record is one entry of the audit log.
type Record struct {
	ID      int64     `json:"id"`
	At      time.Time `json:"at"`
	Actor   string    `json:"actor"`
	Address string    `json:"address,omitempty"`
	Action  string    `json:"action"`
	Subject string    `json:"subject"`
	Detail  string    `json:"detail"`
	// Source is empty unless the record is about one source.
	Source string `json:"source,omitempty"`
}

// AuditTopics returns the first words of all actions.
func AuditTopics() []string {
	return []string{
		"backup", "console", "destinations", "events", "keys", "oidc", "orders", "payments", "rejections", "restore",
		"sources", "tokens",
	}
}

// Keys lists the keys of each holder, oldest first. Holders lists all configured holders, also those without a key.
// CanAdd is set if the answering node has a master key.
type Keys struct {
	Keys    []Key    `json:"keys"`
	Holders []Holder `json:"holders"`
	CanAdd  bool     `json:"can_add"`
	// Unsigned lists the holders whose provider signs nothing. They take no key.
	Unsigned []Holder `json:"unsigned,omitempty"`
}

// A Holder is what a key belongs to: a source, or a client of an API.
type Holder struct {
	Source string `json:"source,omitempty"`
	API    string `json:"api,omitempty"`
	Client string `json:"client,omitempty"`
}

// Name returns the source's name, or API/CLIENT.
func (h Holder) Name() string { return cmp.Or(h.Source, h.API+"/"+h.Client) }

// A Key describes one key, and holds no secret. The type Key in package keys explains the fields.
type Key struct {
	Holder
	ID           string    `json:"id"`
	Group        string    `json:"group,omitempty"`
	Origin       string    `json:"origin"`
	State        string    `json:"state"`
	Fingerprint  string    `json:"fingerprint"`
	MasterKey    string    `json:"master_key,omitempty"`
	NotBefore    time.Time `json:"not_before,omitzero"`
	NotAfter     time.Time `json:"not_after,omitzero"`
	Events       int64     `json:"events"`
	LastUsed     time.Time `json:"last_used_at,omitzero"`
	LastRefused  time.Time `json:"last_refused_at,omitzero"`
	CanExtend    bool      `json:"can_extend"`
	SafeToRetire bool      `json:"safe_to_retire"`
	Why          string    `json:"why"`
	ReplacedAt   time.Time `json:"replaced_at,omitzero"`
	FileNotAfter time.Time `json:"file_not_after,omitzero"`
	Needed       string    `json:"needed,omitempty"`
}

// A NewKey is the body of a request that adds a key. Exactly one of its fields is set.
type NewKey struct {
	Secret    string `json:"secret,omitempty"`
	PublicKey string `json:"public_key,omitempty"`
}

// MaxKeyBytes is the largest key. It has room for a certificate chain.
const MaxKeyBytes = 64 << 10

// A Result holds the keys that a request added or changed. Details says in words what was set for each.
type Result struct {
	Keys     []Key    `json:"keys"`
	Details  []string `json:"details,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}
