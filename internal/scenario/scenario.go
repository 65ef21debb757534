// Package scenario invents the callbacks that a provider sends in the life of one payment, for an app's tests. Start at
// [New]. The package neither signs nor sends them.
//
// Each provider's callbacks are in a file under providers/, and README.md there explains the format.
package scenario

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
)

const (
	paid      = "paid"
	underpaid = "underpaid"
	overpaid  = "overpaid"
	shuffled  = "shuffled"
)

// Names lists every scenario. Not every provider has them all.
func Names() []string { return []string{paid, underpaid, overpaid, "expired", "refunded", shuffled} }

// Options choose a scenario. Only Name is required.
type Options struct{ Name, OrderID, Amount, Currency string }

// An OptionError says which option is wrong, and why.
type OptionError struct {
	// Option is "scenario", "order", "amount" or "currency".
	Option  string
	Problem string
}

func (e *OptionError) Error() string { return e.Option + " " + e.Problem }

func wrong(option, format string, args ...any) error {
	return &OptionError{option, fmt.Sprintf(format, args...)}
}

// A Run is one playing of a scenario. Its ids are new.
type Run struct {
	Name, OrderID string
	Price         payment.Amount
	Callbacks     []Callback
}

// A Callback is a request that is not signed yet.
type Callback struct {
	Name   string
	Header http.Header
	Body   []byte
	// Repeat is set if the same callback came earlier in the run, and willRepeat if it comes again.
	Repeat, willRepeat bool
}

// Request returns the callback, ready to be signed and sent now. A provider signs a later time on a retry. With the same
// time, the repeat would look like a replay attack, so the first attempt is dated a second back.
func (c Callback) Request(now time.Time) scheme.Request {
	if c.willRepeat {
		now = now.Add(-time.Second)
	}
	return scheme.Request{Header: c.Header.Clone(), Body: c.Body, At: now}
}

// New invents a scenario's callbacks for a source. They hold the values that the source's expect pins.
func New(s *scheme.Scheme, expect []scheme.Expectation, o Options) (*Run, error) {
	if !slices.Contains(Names(), o.Name) {
		return nil, wrong("scenario", "must be one of %s", strings.Join(Names(), ", "))
	}
	p, err := loadProvider(s.Name)
	if err != nil {
		return nil, err
	}
	steps, err := p.steps(o.Name)
	if err != nil {
		return nil, err
	}
	sale, err := p.newSale(o)
	if err != nil {
		return nil, err
	}
	run := &Run{Name: o.Name, OrderID: sale.orderID, Price: sale.price}
	start := time.Now().Add(-time.Duration(len(steps)) * time.Second)
	for i, step := range steps {
		c := Callback{Name: step}
		event := newID()
		_, c.Header = s.Sample(event)
		if err := p.render(&c, sale, sale.valuesAt(event, start.Add(time.Duration(i)*time.Second))); err != nil {
			return nil, fmt.Errorf("the callback %q of %s: %w", step, s.Name, err)
		}
		if err := c.pin(expect); err != nil {
			return nil, err
		}
		run.Callbacks = append(run.Callbacks, c)
	}
	run.copyOrderID(s)
	if o.Name == shuffled {
		run.Callbacks = shuffle(run.Callbacks)
	}
	return run, nil
}

// Sample returns the scheme's sample event, with the values that a source's expect pins. Equal ids give the same event.
func Sample(s *scheme.Scheme, expect []scheme.Expectation, id string) (Callback, error) {
	c := Callback{Name: "sample"}
	c.Body, c.Header = s.Sample(id)
	err := c.pin(expect)
	return c, err
}

// shuffle sends the callbacks backwards, and then all again. Unlike a random order, this one is never the right order by
// chance, and a test that fails on it fails every time.
func shuffle(callbacks []Callback) []Callback {
	var all []Callback
	for _, c := range slices.Backward(callbacks) {
		c.willRepeat = true
		all = append(all, c)
	}
	for _, c := range callbacks {
		c.Repeat = true
		all = append(all, c)
	}
	return all
}

// steps returns the names of a scenario's callbacks, in the order in which the provider makes them.
func (p *provider) steps(name string) ([]string, error) {
	if name == shuffled {
		name = paid
	}
	if steps := p.Scenarios[name]; steps != nil {
		return steps, nil
	}
	return nil, wrong("scenario", "%s does not exist for %s: %s; it has %s",
		name, p.name, cmp.Or(p.Impossible[name], "none is written"), strings.Join(Of(p.name), ", "))
}
