// Package money implements the payment block of the scheme language, which turns a signed body into reports. It only
// reads what a body says. Package payment decides what the reports add up to.
//
// Start at [Read] for the language, and at [Rules.Reports] for its meaning.
package money

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/yamlread"
)

// Rules are a payment block. They are safe for concurrent use once they are read.
type Rules struct {
	top *rule
	currencies
	// eventTime is the scheme's time of the event. It serves the cases that have no time of their own.
	eventTime *text
}

// A rule is a block or one of its cases. It holds the entries that it inherits, as well as its own. In each map, an
// entry that is turned off is nil.
type rule struct {
	when condition
	// batch leads to the list whose items are read one by one. It is not inherited.
	batch []step
	cases []*rule
	depth int

	syntax     syntax
	kind       payment.Kind
	unit       string
	texts      map[string]*text
	amounts    map[string]*amount
	conditions map[string]*condition
	outcomes   table
	// words are statuses that no callback has in the outcome's field. They are not inherited.
	words table
}

// kindNone is for an event that is about no payment.
const kindNone payment.Kind = "none"

// The names of the entries.
const (
	entryID           = "id"
	entryEventID      = "event_id"
	entryOrderID      = "order_id"
	entryTime         = "time"
	entryCurrency     = "currency"
	entryNetwork      = "network"
	entryTransactions = "transactions"
	entryAccount      = "account"
	// entryStatus is written as the field of outcome.
	entryStatus = "status"

	entryPrice    = string(payment.TotalPrice)
	entryDue      = string(payment.TotalDue)
	entryReceived = string(payment.TotalReceived)
	entryRefunded = string(payment.TotalRefunded)
	entryTransfer = "transfer"
	entryRefund   = "refund"
	entryDispute  = "dispute"

	entryOrderMayFollow = "order_may_follow"
)

// A status may have these meanings, as well as an outcome.
const (
	meansDisputeWon = "dispute_won"
	meansRetrying   = "retrying"
	meansUnchanged  = "unchanged"
)

func textEntries() []string {
	return []string{entryID, entryEventID, entryOrderID, entryTime, entryCurrency, entryNetwork, entryTransactions, entryAccount}
}

func amountEntries() []string {
	return []string{entryPrice, entryDue, entryReceived, entryRefunded, entryTransfer, entryRefund, entryDispute}
}

func meanings() (names []string) {
	for _, outcome := range payment.Outcomes() {
		names = append(names, string(outcome))
	}
	return append(names, meansDisputeWon, meansRetrying, meansUnchanged)
}

func caseEntries() []string {
	return slices.Concat(textEntries(), amountEntries(), []string{
		"outcome", "kind", "unit", "flags", entryOrderMayFollow, "words", "when", "under", "each", "cases",
	})
}

func blockEntries() []string {
	return append(caseEntries(), "tickers", "decimals", "networks", "numeric_currencies")
}

// Read reads a payment block, and records its problems in v's document. It returns nil for [], which means no payments.
//
// Base holds the scheme's rules if the block is a source's, and must not be used afterwards.
func Read(v yamlread.Value, base *Rules, signed Coverage) *Rules {
	if v.Blank() {
		v.Errorf("has no value; describe the payment, or write [] if you mean none")
	}
	if len(v.List()) == 0 {
		return nil
	}
	o := v.Object(blockEntries()...)
	rules := cmp.Or(base, new(Rules))
	rules.read(o)
	isWhole := o.Get("cases").Present() || o.Get(entryID).Present() && o.Get("outcome").Present()
	if base != nil && !isWhole {
		rules.override(o)
	} else {
		rules.top = readRule(o, &rule{kind: payment.KindPayment, syntax: syntax{signed: signed}})
	}
	if !v.Failed() {
		rules.check(o)
	}
	return rules
}

func readRule(o yamlread.Object, parent *rule) *rule {
	r := &rule{
		syntax: parent.syntax, kind: parent.kind, unit: cmp.Or(readUnit(o.Get("unit")), parent.unit),
		texts: inherit(parent.texts), amounts: inherit(parent.amounts), conditions: inherit(parent.conditions),
		outcomes: parent.outcomes, depth: parent.depth + 1,
	}
	r.readPlace(o)
	r.when = r.syntax.readCondition(o.Get("when"))
	if v := o.Get("kind"); v.Present() {
		r.kind = payment.Kind(v.OneOf(string(payment.KindPayment), string(payment.KindPayout), string(kindNone)))
	}
	for _, name := range textEntries() {
		if v := o.Get(name); v.Present() {
			r.texts[name] = r.syntax.readText(v)
		}
	}
	for _, name := range amountEntries() {
		if v := o.Get(name); v.Present() {
			r.amounts[name] = r.syntax.readAmount(name, v)
		}
	}
	r.readConditions(o)
	r.readOutcome(o.Get("outcome"))
	r.words = readTable(o.Get("words").Object(meanings()...).Entries())
	r.readCases(o.Get("cases"))
	return r
}

func (r *rule) readCases(v yamlread.Value) {
	// The limit also stops a case that refers to itself.
	const maxDepth = 6
	if v.Present() && r.depth == maxDepth {
		v.Errorf("has too many levels of cases")
		return
	}
	for i, item := range v.List() {
		if i > 0 && r.cases[i-1].when == nil {
			item.Errorf("is never reached, because the case before it has no when")
		}
		r.cases = append(r.cases, readRule(item.Object(caseEntries()...), r))
	}
}

func inherit[T any](entries map[string]*T) map[string]*T {
	own := map[string]*T{}
	maps.Copy(own, entries)
	return own
}

// readPlace reads under and each.
func (r *rule) readPlace(o yamlread.Object) {
	// These paths lead to an object or a list, and only the values inside need to be signed.
	anywhere := syntax{under: r.syntax.under}
	if v := o.Get("each"); v.Present() {
		p, err := anywhere.parsePath(v.Word(""))
		last := len(p.steps) - 1
		if err != nil || last < 0 || slices.IndexFunc(p.steps, func(s step) bool { return s.list }) != last ||
			p.steps[last].last || p.steps[last].filter != nil {
			v.Errorf("must be the path of one list, such as events[]")
		}
		r.batch = p.steps
	}
	if v := o.Get("under"); v.Is(".") {
		r.syntax.under = ""
	} else if v.Present() {
		p, err := anywhere.parsePath(v.Word(""))
		if err != nil || p.fixed != "" {
			v.Errorf("%v", errPath)
		}
		r.syntax.under = p.text
	}
}

func (r *rule) readConditions(o yamlread.Object) {
	var names []string
	for _, flag := range payment.Flags() {
		names = append(names, string(flag))
	}
	for _, entry := range o.Get("flags").Object(names...).Entries() {
		r.conditions[entry.Name] = new(r.syntax.readCondition(entry.Value))
	}
	if v := o.Get(entryOrderMayFollow); v.Present() {
		r.conditions[entryOrderMayFollow] = new(r.syntax.readCondition(v))
	}
}

// readOutcome starts a new table if the outcome has a field. Otherwise it changes the table that the rule inherits.
func (r *rule) readOutcome(v yamlread.Value) {
	if v.Blank() {
		v.Errorf("has no value; write one such as {field: status, paid: [done]}")
	}
	o := v.Object(append([]string{"field"}, meanings()...)...)
	if field := o.Get("field"); field.Present() {
		r.texts[entryStatus], r.outcomes = r.syntax.readText(field), nil
	}
	lists := slices.DeleteFunc(o.Entries(), func(e yamlread.Entry) bool { return e.Name == "field" })
	r.outcomes = r.outcomes.with(readTable(lists))
}

// override applies single entries of a source to every case.
func (rules *Rules) override(o yamlread.Object) {
	own := readRule(o, &rule{syntax: rules.top.syntax})
	for _, name := range []string{"when", "each", "kind"} {
		if v := o.Get(name); v.Present() {
			v.Errorf("cannot be changed alone; write a whole payment block, with id and outcome")
		}
	}
	all := slices.Collect(rules.top.all())
	replace(all, own, func(r *rule) map[string]*text { return r.texts })
	replace(all, own, func(r *rule) map[string]*amount { return r.amounts })
	replace(all, own, func(r *rule) map[string]*condition { return r.conditions })
	for _, r := range all {
		r.unit = cmp.Or(own.unit, r.unit)
		if own.texts[entryStatus] != nil && own.outcomes != nil {
			r.outcomes = nil
		}
	}
	for _, changed := range own.outcomes {
		isKnown := slices.ContainsFunc(all, func(r *rule) bool { return r.outcomes.lists(changed.word) })
		for _, r := range all {
			if !isKnown || r.outcomes.lists(changed.word) {
				r.outcomes = r.outcomes.with(table{changed})
			}
			r.words = slices.DeleteFunc(r.words, func(old row) bool { return old.lower == changed.lower })
		}
	}
	rules.top.words = rules.top.words.with(own.words)
}

// replace changes an entry only in the cases that have it, so that a refund's amount does not become a price. If no case
// has the entry, all of them get it.
func replace[T any](all []*rule, own *rule, entriesOf func(*rule) map[string]*T) {
	for name, entry := range entriesOf(own) {
		has := func(r *rule) bool { return entriesOf(r)[name] != nil }
		isKnown := slices.ContainsFunc(all, has)
		for _, r := range all {
			if !isKnown || has(r) {
				entriesOf(r)[name] = entry
			}
		}
	}
}

// all yields the rule and all of its cases, in the order written.
func (r *rule) all() iter.Seq[*rule] {
	return func(yield func(*rule) bool) { r.visit(yield) }
}

func (r *rule) visit(yield func(*rule) bool) bool {
	return yield(r) && !slices.ContainsFunc(r.cases, func(c *rule) bool { return !c.visit(yield) })
}

// reports tells whether the rule describes a payment or a payout.
func (r *rule) reports() bool { return r.kind != kindNone && r.texts[entryID] != nil }

// check finds what is missing once all entries are inherited.
func (rules *Rules) check(o yamlread.Object) {
	hasID, hasOutcome := false, false
	for r := range rules.top.all() {
		if !r.reports() {
			continue
		}
		hasID, hasOutcome = true, hasOutcome || r.outcomes != nil
		if r.outcomes != nil && r.texts[entryStatus] == nil {
			o.Get("outcome").Errorf("needs a field, which says where the status is")
		}
		for _, name := range amountEntries() {
			a := r.amounts[name]
			if a == nil || a.value == nil || a.currency != nil || r.texts[entryCurrency] != nil {
				continue
			}
			if needsCurrency(name) || cmp.Or(a.unit, r.unit) == unitMinor {
				a.noCurrency()
			}
		}
	}
	switch {
	case !hasID:
		o.Get(entryID).Errorf("is missing; say where the provider's id of the payment is")
	case !hasOutcome:
		o.Get("outcome").Errorf("needs statuses, as in {field: status, paid: [done], pending: [new]}")
	}
}

// needsCurrency is false for money that goes back, which is taken to be in the payment's currency.
func needsCurrency(name string) bool {
	return name != entryRefunded && name != entryRefund && name != entryDispute
}

// UseEventTime sets the field that has the time of the event. It is ignored if it is not in the body.
func (rules *Rules) UseEventTime(name string) {
	rules.eventTime = nil
	if f, err := (syntax{}).parseField(name); err == nil {
		rules.eventTime = &text{parts: []part{{field: f}}}
	}
}
