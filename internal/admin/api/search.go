package api

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// NotSearched says which payloads a search for a text could not read.
type NotSearched struct {
	// Erased counts the events that pass the other filters, and whose payloads were erased.
	Erased int64 `json:"erased,omitempty"`
	// PrunedBefore is set if events have been pruned. They were received before that time.
	PrunedBefore time.Time `json:"pruned_before,omitzero"`
	// Encoded names the sources whose events come inside a base64 field or a token.
	Encoded []string `json:"encoded_sources,omitempty"`
}

// Sentences says the same to a person.
func (n NotSearched) Sentences() (sentences []string) {
	if n.Erased == 1 {
		sentences = append(sentences, "The payload of 1 event was erased, so only its ids were searched.")
	} else if n.Erased > 1 {
		sentences = append(sentences, fmt.Sprintf("The payloads of %d events were erased, so only their ids were searched.", n.Erased))
	}
	if !n.PrunedBefore.IsZero() {
		sentences = append(sentences, "Completed events from before "+n.PrunedBefore.UTC().Format(time.DateTime)+
			" UTC may have been pruned. Pruned events were not searched.")
	}
	if n.Encoded != nil {
		sentences = append(sentences, "The events of "+strings.Join(n.Encoded, ", ")+
			" come inside a base64 field or a token. Their ids were searched, but not the text inside.")
	}
	return sentences
}

// StatesDiffer reports whether the event's deliveries are not all in one state.
func (e EventSummary) StatesDiffer() bool {
	return slices.ContainsFunc(e.Deliveries, func(d Delivery) bool { return d.State != e.Deliveries[0].State })
}

// FilterReasons says why each destination that has left the event out has done so.
func (e EventSummary) FilterReasons() (reasons []string) {
	for _, d := range e.Deliveries {
		if d.Reason != "" {
			reasons = append(reasons, d.Destination+": "+d.Reason)
		}
	}
	return reasons
}
