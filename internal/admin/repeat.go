package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/savedlog"
)

// This file repeats the retirements and erasures that a restore has undone.

type restores interface {
	OpenRestore(context.Context) (r model.Restore, found bool, err error)
	RecordRepeat(ctx context.Context, detail string, complete bool) error
	DismissRestore(ctx context.Context, reason string) (wasOpen bool, err error)
}

func readSavedLog(body io.Reader) (log api.SavedLog, err error) {
	err = json.NewDecoder(io.LimitReader(body, api.MaxSavedLogBytes)).Decode(&log)
	isNoRecord := func(r api.Record) bool { return r.Action == "" || r.At.IsZero() }
	if err != nil || len(log.Records) == 0 || slices.ContainsFunc(log.Records, isNoRecord) {
		return log, badRequest(`the body must be {"records": […]}, with the records of the audit log, and at most 64 MiB`)
	}
	return log, nil
}

func (s *Server) dismissRestore(ctx context.Context, q query) (api.RestoreDismissal, error) {
	if isBlank(q.Get("reason")) {
		return api.RestoreDismissal{}, badParam("reason", "reason must say why nothing is left to repeat")
	}
	wasOpen, err := s.store.Restores.DismissRestore(ctx, q.Get("reason"))
	return api.RestoreDismissal{Unchanged: !wasOpen}, err
}

// A repetition is one pass over a saved log.
type repetition struct {
	*Server
	api.Repetition
	// saved and own are the records of the saved log and of the store. lost are those that only the saved log has.
	saved, own, lost []api.Record
	// renamed has the present name of each source, by its former names.
	renamed     map[string]string
	hasErasures bool
}

func (s *Server) repeatLog(ctx context.Context, q query) (api.Repetition, error) {
	if q.Has("if_match") && !q.flag("dry_run") {
		planned, err := s.repeat(ctx, q.savedLog, true)
		if err == nil && planned.Digest != q.Get("if_match") {
			err = model.CountChanged
		}
		if err != nil {
			return api.Repetition{}, err
		}
	}
	return s.repeat(ctx, q.savedLog, q.flag("dry_run"))
}

func (s *Server) repeat(ctx context.Context, log api.SavedLog, dryRun bool) (api.Repetition, error) {
	r := &repetition{Server: s, saved: savedlog.Sorted(log.Records)}
	r.Steps, r.DryRun, r.LogEndsAt = []api.RepeatStep{}, dryRun, r.saved[len(r.saved)-1].At
	restore, isOpen, err := s.store.Restores.OpenRestore(ctx)
	if err == nil {
		err = r.compareLogs(ctx)
	}
	if err == nil {
		r.renamed, err = s.renamedSources(ctx)
	}
	// The keys come first, because a leaked one lets forged payments in.
	for _, repeat := range []func(context.Context) error{r.repeatKeys, r.repeatEvents, r.repeatSets} {
		if err == nil {
			err = repeat(ctx)
		}
	}
	if err != nil {
		return api.Repetition{}, fmt.Errorf("stopped after %d changes, so run it again: %w", r.Count(api.StepRepeated), err)
	}
	covers := !isOpen || r.covers(restore)
	r.Restored, r.Complete = isOpen, covers && !log.Incomplete && r.Count(api.StepFailed) == 0
	if dryRun {
		steps, _ := json.Marshal(r.Steps) //nolint:errchkjson // They have been decoded from JSON.
		sum := sha256.Sum256(steps)
		r.Digest = hex.EncodeToString(sum[:12])
		return r.Repetition, nil
	}
	if r.hasErasures {
		r.warn(s.wipe(ctx))
	}
	detail := fmt.Sprintf("repeated %d, failed %d, from a log that ends at %s",
		r.Count(api.StepRepeated), r.Count(api.StepFailed), inUTC(r.LogEndsAt))
	return r.Repetition, s.store.Restores.RecordRepeat(ctx, detail, r.Complete)
}

func inUTC(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

func (r *repetition) warn(warnings ...string) {
	for _, w := range warnings {
		if w != "" && !slices.Contains(r.Warnings, w) {
			r.Warnings = append(r.Warnings, w)
		}
	}
}

func (r *repetition) add(at time.Time, what, result, why string) {
	r.Steps = append(r.Steps, api.RepeatStep{At: at, What: what, Result: result, Why: why})
}

func (r *repetition) compareLogs(ctx context.Context) error {
	known := map[savedlog.Key]bool{}
	for cursor := int64(0); ; {
		rows, err := r.store.Audit(ctx, model.AuditFilter{}, cursor, api.MaxPage)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			break
		}
		for _, row := range rows {
			record := recordOf(row)
			if known[savedlog.KeyOf(record)] = true; savedlog.Matters(record) {
				r.own = append(r.own, record)
			}
		}
		cursor = rows[len(rows)-1].ID
	}
	r.lost = slices.DeleteFunc(slices.Clone(r.saved), func(record api.Record) bool { return known[savedlog.KeyOf(record)] })
	return nil
}

// covers reports whether the saved log can tell what has happened between the backup and the restore.
func (r *repetition) covers(restore model.Restore) bool {
	const dismiss = "If nothing was retired or erased after the backup, run: postern audit dismiss-restore --reason TEXT"
	switch start := r.saved[0].At; {
	case len(r.lost) == 0 && !r.LogEndsAt.Before(restore.NoticedAt):
		r.warn("This log was saved after the restore, so it lacks what the restore has undone. Give an earlier one. " + dismiss)
		return false
	case len(r.lost) == 0 && r.LogEndsAt.Before(restore.LastRecordAt):
		r.warn("This log ends before the backup, so it lacks what the restore has undone. Give a later one. " + dismiss)
		return false
	case !restore.LastRecordAt.IsZero() && start.After(restore.LastRecordAt):
		r.warn(fmt.Sprintf("The log starts at %s, and that of the backup ends at %s. Nothing between them is repeated.",
			inUTC(start), inUTC(restore.LastRecordAt)))
	}
	return true
}

// repeatKeys also reads the store's own records, so that it undoes no decision that was made after the restore.
func (r *repetition) repeatKeys(ctx context.Context) error {
	isLost := map[savedlog.Key]bool{}
	for _, record := range r.lost {
		isLost[savedlog.KeyOf(record)] = true
	}
	histories, unreadable := savedlog.KeyHistories(savedlog.Sorted(slices.Concat(r.own, r.lost)), r.renamed)
	for _, record := range unreadable {
		if isLost[savedlog.KeyOf(record)] {
			r.add(record.At, record.Action+" of "+record.Subject, api.StepFailed, "its record cannot be read: "+record.Detail)
		}
	}
	present, err := r.parts.Keys.List(ctx)
	for _, h := range histories {
		if err != nil || !slices.ContainsFunc(h.Records, func(key savedlog.Key) bool { return isLost[key] }) {
			continue
		}
		isHere := slices.ContainsFunc(present, func(k keys.Key) bool { return k.Fingerprint == h.Fingerprint })
		if h.Added && !h.Retired && !isHere && (h.End.IsZero() || h.End.After(time.Now())) {
			r.add(h.At, "add "+keyName(h), api.StepByHand,
				"the log has no secrets; store it again with: postern keys add --id "+h.ID+" "+h.Flags())
		}
		if twin, found := r.twinOf(h, present); found {
			r.add(h.At, "retire "+keyName(h), api.StepFailed, fmt.Sprintf("that source is not configured, but %s has the same key. "+
				"If it is the same source, run: postern keys retire --id %s %s --force. "+
				"If it is not, run: postern audit dismiss-restore --reason TEXT", twin.Holder, twin.ID, twin.Flags()))
		} else if h.Decided {
			err = r.repeatKey(ctx, h)
		}
	}
	return err
}

// twinOf finds a key that was retired for a source which is gone, and that another source has. That source may be the
// same under an earlier name, or one that needs the key. Only the operator knows.
func (r *repetition) twinOf(h *savedlog.KeyHistory, present []keys.Key) (keys.Key, bool) {
	if _, isConfigured := r.parts.Sources()[h.Source]; isConfigured || h.Source == "" || !h.Retired || h.Fingerprint == "jwks" {
		return keys.Key{}, false
	}
	for _, k := range present {
		if k.Source != "" && k.ID == h.ID && k.Fingerprint == h.Fingerprint && k.State != keys.Retired {
			return k, true
		}
	}
	return keys.Key{}, false
}

func keyName(h *savedlog.KeyHistory) string {
	if h.Fingerprint == "" {
		return fmt.Sprintf("key %s of %s", h.ID, h.Holder)
	}
	return fmt.Sprintf("key %s (fingerprint %s) of %s", h.ID, h.Fingerprint, h.Holder)
}

func (r *repetition) repeatKey(ctx context.Context, h *savedlog.KeyHistory) error {
	what := "end " + keyName(h) + " at " + inUTC(h.End)
	if h.Retired {
		what = "retire " + keyName(h)
	} else if h.End.IsZero() {
		what = "give " + keyName(h) + " no end"
	}
	found, warnings, err := r.parts.Keys.Repeat(ctx, h.Decision, r.DryRun)
	if err != nil {
		return err
	}
	r.warn(warnings...)
	switch found {
	case keys.Repeated:
		r.add(h.At, what, api.StepRepeated, "")
	case keys.InEffect:
		r.add(h.At, what, api.StepInEffect, "")
	case keys.NoSuchKey:
		r.add(h.At, what, api.StepNotNeeded, "neither the store nor this node's file has that key")
	case keys.OtherSecret:
		r.add(h.At, what, api.StepNotNeeded, "that id now has another secret, which is left alone")
	case keys.EndsSooner:
		r.add(h.At, what, api.StepByHand, "it now ends sooner; if it is still needed, run: postern keys extend --id "+h.ID+" "+h.Flags())
	}
	return nil
}

// stepOf returns the result of an erasure that was repeated.
func stepOf(e model.Erasure) (result, why string) {
	switch {
	case len(e.Kept) > 0:
		return api.StepFailed, e.Kept[0].ID + ": " + e.Kept[0].Why
	case !e.Known:
		return api.StepNotNeeded, notHere
	case e.IsEmpty():
		return api.StepInEffect, ""
	}
	return api.StepRepeated, erasureOf(e).Counts()
}

const (
	notHere      = "it is not in the store; if the provider sends it again, run this command again"
	repeatReason = "repeated from a saved audit log"
)

// repeatEvents erases all events at once, because each erasure reads all events to find the copies.
func (r *repetition) repeatEvents(ctx context.Context) error {
	request := model.ErasureRequest{Reason: repeatReason, DryRun: r.DryRun, Partial: true}
	steps := map[string]int{}
	for _, record := range r.lost {
		if _, seen := steps[record.Subject]; seen || record.Action != "events.erase" {
			continue
		}
		steps[record.Subject] = len(r.Steps)
		if !strings.HasPrefix(record.Subject, "msg_") {
			r.add(record.At, "erase event "+record.Subject, api.StepFailed, "its record names no event")
			continue
		}
		rows, err := r.store.Query.Events(ctx, model.EventFilter{ID: record.Subject}, 0, api.MaxPage)
		if err != nil {
			return err
		}
		result, why := api.StepInEffect, ""
		if len(rows) == 0 {
			result, why = api.StepNotNeeded, notHere
		} else if slices.ContainsFunc(rows, func(e model.EventSummary) bool { return e.ErasedAt.IsZero() }) {
			result = api.StepRepeated
		}
		r.add(record.At, "erase event "+record.Subject, result, why)
		request.Events = append(request.Events, rows...)
	}
	if len(request.Events) == 0 {
		return nil
	}
	r.hasErasures = true
	e, err := r.store.Erase(ctx, request)
	for _, kept := range e.Kept {
		if i, isNamed := steps[kept.ID]; isNamed {
			r.Steps[i].Result, r.Steps[i].Why = api.StepFailed, kept.Why
		} else {
			r.add(r.LogEndsAt, "erase the copy "+kept.ID, api.StepFailed, kept.Why)
		}
	}
	e.Events = e.Copies
	if !e.IsEmpty() {
		r.add(r.LogEndsAt, "erase what goes with those events", api.StepRepeated, erasureOf(e).Counts())
	}
	return err
}

// repeatSets erases payments and orders. The restored store may have events of them that had since been pruned.
func (r *repetition) repeatSets(ctx context.Context) error {
	for _, record := range r.lost {
		topic, isErasure := strings.CutSuffix(record.Action, "s.erase")
		if !isErasure || topic == "event" {
			continue
		}
		r.hasErasures = true
		var e model.Erasure
		request, err := r.requestOf(ctx, record)
		if err == nil {
			e, err = r.store.Erase(ctx, request)
		}
		result, why := stepOf(e)
		if refusal, isRefused := errors.AsType[model.Refusal](err); isRefused {
			result, why = api.StepFailed, string(refusal)
		} else if err != nil {
			return err
		}
		r.add(record.At, "erase "+topic+" "+strings.TrimPrefix(record.Subject, "/"), result, why)
	}
	return nil
}

func (r *repetition) requestOf(ctx context.Context, record api.Record) (request model.ErasureRequest, err error) {
	// What came after the erasure was not erased.
	request = model.ErasureRequest{Reason: repeatReason, DryRun: r.DryRun, Partial: true, Before: record.At}
	var label, value string
	if _, err := fmt.Sscanf(record.Detail, "%s %q;", &label, &value); err != nil {
		label = ""
	}
	switch source, id, _ := strings.Cut(record.Subject, "/"); {
	case record.Action == "orders.erase" && label == "scope":
		request.Order = &model.OrderKey{ID: record.Subject, Scope: value}
	case record.Action == "payments.erase" && label == "kind" && id != "":
		filter := model.PaymentFilter{Source: cmp.Or(r.renamed[source], source), Name: id, Kind: value}
		request.Payment, err = r.paymentToErase(ctx, filter)
	default:
		err = model.Refusal("its record cannot be read: " + record.Detail)
	}
	return request, err
}

// renamedSources returns the present name of each source, by its former names.
func (s *Server) renamedSources(ctx context.Context) (map[string]string, error) {
	renamed := map[string]string{}
	for name := range s.parts.Sources() {
		formerNames, err := s.store.Query.FormerNames(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, former := range formerNames {
			renamed[former] = name
		}
	}
	return renamed, nil
}
