package model

import (
	"cmp"
	"context"
	"time"
)

// An Actor is the person or program that asks for a change.
type Actor struct {
	Name    string
	Address string
}

type actorKey struct{}

// ActingAs names the actor in the audit records of the changes that are made under ctx.
func ActingAs(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf returns the actor that ActingAs has named. Without one, the actor is Postern itself.
func ActorOf(ctx context.Context) Actor {
	actor, _ := ctx.Value(actorKey{}).(Actor)
	actor.Name = cmp.Or(actor.Name, "postern")
	return actor
}

// An AuditRecord is one entry of the audit log.
type AuditRecord struct {
	ID int64
	At time.Time
	Actor
	Action  string
	Subject string
	Detail  string
	// Source names the source that the record is about. It may be empty if the subject names it.
	Source string
}

// An AuditFilter chooses audit records. The zero filter matches all.
type AuditFilter struct {
	Actor string
	// Action is a pattern, in which * stands for any text.
	Action string
	// Since is included and Until is not.
	Since, Until time.Time
}
