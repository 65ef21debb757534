package api

import (
	"fmt"
	"strings"
	"time"
)

// An Erasure counts what was erased. With DryRun, it counts what would be.
type Erasure struct {
	// Events includes the Copies, which have the same body or were made of a variant.
	Events     int `json:"events"`
	Copies     int `json:"copies"`
	Variants   int `json:"variants"`
	Rejections int `json:"rejections"`
	// Quotes counts the answers, errors and filters' reasons that may have quoted a payload.
	Quotes int `json:"quotes"`
	// Kept lists the events that cannot be erased yet.
	Kept   []KeptEvent `json:"kept,omitempty"`
	DryRun bool        `json:"dry_run"`
	// Digest is the value for if_match. Only a dry run has it.
	Digest string `json:"digest,omitempty"`
	// Remains is empty if the erased bytes are gone from the database's data files. Otherwise it says why they are not.
	Remains string `json:"remains,omitempty"`
}

// A KeptEvent is still needed. Why says for what, and how to go on.
type KeptEvent struct {
	ID  string `json:"id"`
	Why string `json:"why"`
}

// IsEmpty reports whether nothing was counted.
func (e Erasure) IsEmpty() bool { return e.Events+e.Variants+e.Rejections+e.Quotes == 0 }

// Counts says in words what was counted.
func (e Erasure) Counts() string {
	count := func(n int, one, many string) string {
		if n == 1 {
			return "1 " + one
		}
		return fmt.Sprint(n, " ", many)
	}
	events := count(e.Events, "event", "events")
	if e.Copies > 0 {
		events += " (including " + count(e.Copies, "copy", "copies") + ")"
	}
	return strings.Join([]string{
		events, count(e.Variants, "variant", "variants"), count(e.Rejections, "refused request", "refused requests"),
	}, ", ") + " and " + count(e.Quotes, "answer or error", "answers or errors")
}

// MaxSavedLogBytes limits the body of a request that has a [SavedLog].
const MaxSavedLogBytes = 64 << 20

// A SavedLog holds audit records from before a restore, in any order.
type SavedLog struct {
	Records []Record `json:"records"`
	// Incomplete is set if a part of the log could not be read. The alert then stays.
	Incomplete bool `json:"incomplete,omitempty"`
}

// A Repetition says what has become of the retirements and erasures in a [SavedLog], or what would with DryRun.
type Repetition struct {
	Steps []RepeatStep `json:"steps"`
	// Complete is set if nothing in the log is left to repeat. That ends the alert store_restored.
	Complete bool `json:"complete"`
	// Restored is set if that alert's restore was still open at the start.
	Restored bool `json:"restored"`
	// LogEndsAt is the time of the log's latest record.
	LogEndsAt time.Time `json:"log_ends_at"`
	Warnings  []string  `json:"warnings,omitempty"`
	DryRun    bool      `json:"dry_run"`
	// Digest is the value for if_match. Only a dry run has it.
	Digest string `json:"digest,omitempty"`
}

// A RepeatStep is one retirement, one end of a key or one erasure.
type RepeatStep struct {
	// At is the time of its audit record.
	At   time.Time `json:"at"`
	What string    `json:"what"`
	// Result is repeated, in_effect, not_needed, by_hand or failed.
	Result string `json:"result"`
	Why    string `json:"why,omitempty"`
}

// The results of a [RepeatStep]. Only StepFailed keeps the alert firing. StepByHand is for a change that let more
// requests in, which the log cannot make again.
const (
	StepRepeated  = "repeated"
	StepInEffect  = "in_effect"
	StepNotNeeded = "not_needed"
	StepByHand    = "by_hand"
	StepFailed    = "failed"
)

// Count returns how many steps have a result.
func (r Repetition) Count(result string) (n int) {
	for _, step := range r.Steps {
		if step.Result == result {
			n++
		}
	}
	return n
}

// A RestoreDismissal has Unchanged set if no restore was open.
type RestoreDismissal struct {
	Unchanged bool `json:"unchanged"`
}

// SharedScope names the shared scope of orders in an erasure, where leaving the scope out means any.
const SharedScope = "-"
