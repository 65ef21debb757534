package api

import (
	"time"

	"github.com/postern/postern/internal/model"
)

// Alerts is one page of alerts, newest first. Channels lists the channels that any running node has.
type Alerts struct {
	Alerts   []Alert   `json:"alerts"`
	Channels []Channel `json:"channels"`
	More
}

// An Alert is one period during which one condition holds. The alert webhook sends this form too.
type Alert struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Subject    string            `json:"subject"`
	Source     string            `json:"source,omitempty"`
	About      model.AlertTarget `json:"about,omitzero"`
	State      string            `json:"state"`
	Severity   string            `json:"severity"`
	Summary    string            `json:"summary"`
	NextStep   string            `json:"next_step"`
	FiredAt    time.Time         `json:"fired_at"`
	ResolvedAt time.Time         `json:"resolved_at,omitzero"`
	// Clears says whether and when a firing alert ends by itself. ClearsAt is that time, if it is known.
	Clears   string    `json:"clears,omitempty"`
	ClearsAt time.Time `json:"clears_at,omitzero"`
}

// AlertOf converts a stored alert, for the API and for the alert webhook.
func AlertOf(a model.Alert) Alert {
	alert := Alert{
		ID: a.ID, Name: a.Name, Subject: a.Subject, Source: a.Source, About: a.About, State: a.State,
		Severity: a.Severity, Summary: a.Summary, NextStep: a.NextStep, FiredAt: a.FiredAt, ResolvedAt: a.ResolvedAt,
	}
	if a.ResolvedAt.IsZero() {
		alert.Clears, alert.ClearsAt = a.Clears, a.ClearsAt
	}
	return alert
}

// A Channel is a place that alerts are sent to. [model.ChannelHealth] explains the fields.
type Channel struct {
	Name         string    `json:"name"`
	LastSentAt   time.Time `json:"last_sent_at,omitzero"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	Error        string    `json:"error,omitempty"`
	Waiting      int64     `json:"waiting"`
	GivenUp      int64     `json:"given_up"`
}

// State returns "failing", "working", or "unused" if nothing has been sent yet.
func (c Channel) State() string {
	switch {
	case !c.FailingSince.IsZero():
		return "failing"
	case c.LastSentAt.IsZero():
		return "unused"
	}
	return "working"
}
