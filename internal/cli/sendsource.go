package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/scenario"
	"github.com/postern/postern/internal/spec"
)

// This file sends for a source: a file, a sample or a scenario, as the provider's callbacks or as payment messages.

// An outgoing is one of several requests. It is signed only when its turn has come, so that its time is fresh.
type outgoing struct {
	name string
	sign func() (*http.Request, error)
}

func (a *app) send(ctx context.Context, o sendOptions, args []string) error {
	c, source, err := a.loadSource(o.source)
	if err != nil {
		return err
	}
	if o.url != "" && spec.ParseHTTPURL(o.url) == nil {
		return usagef("--url must be a URL such as http://127.0.0.1:3000/hooks")
	}
	to, err := paymentDestination(source, o)
	if err != nil {
		return err
	}
	run, err := a.invent(source, o, args)
	if err != nil {
		return err
	}
	header := http.Header{}
	if err := setHeaders(header, o.headers); err != nil {
		return err
	}

	post := a.posterFor(c, source, to, o)
	if to != nil {
		to.URL = cmp.Or(o.url, to.URL)
		if u := spec.ParseHTTPURL(to.URL); o.print && u != nil && u.User != nil {
			fmt.Fprintln(a.stderr, "The login in the URL is left out.")
			u.User = nil
			to.URL = u.String()
		}
		messages, err := messagesFor(source, to, run)
		if err != nil {
			return err
		}
		requests := messageRequests(ctx, source, to, messages, header)
		if len(requests) == 0 {
			return fmt.Errorf("the destination %s would get no message: "+
				"the callbacks change no payment, or its types or where leave every message out", to.Name)
		}
		return a.play(post, run, requests, o.print)
	}
	target := cmp.Or(o.url, sourceURL(c, c.Listen, source.Name))
	requests := callbackRequests(ctx, source, target, run, header, o.key)
	if run.Name != "" || o.print {
		return a.play(post, run, requests, o.print)
	}
	request, err := requests[0].sign()
	if err != nil {
		return err
	}
	return a.printAnswer(post(request))
}

// invent returns the callbacks to send. Without a scenario, that is one file or sample, in a run that has no name.
func (a *app) invent(source *spec.Source, o sendOptions, args []string) (*scenario.Run, error) {
	if !o.hasScenario {
		c, err := scenario.Sample(source.Scheme, source.Policy.Expect, rand.Text()[:10])
		if len(args) == 1 {
			c.Body, err = a.readInput(args[0])
		}
		return &scenario.Run{Callbacks: []scenario.Callback{c}}, err
	}
	run, err := scenario.New(source.Scheme, source.Policy.Expect, o.scenario)
	if problem, ok := errors.AsType[*scenario.OptionError](err); ok {
		return nil, usagef("--%w", problem)
	}
	if err != nil {
		return nil, err
	}
	for _, surprise := range run.Surprises(source) {
		fmt.Fprintln(a.stderr, "warning:", safetext.Line(surprise))
	}
	return run, nil
}

// paymentDestination returns where payment messages go, or nil if the provider's callbacks are to be sent.
func paymentDestination(source *spec.Source, o sendOptions) (*spec.Destination, error) {
	if o.format != "" && !slices.Contains(formats(), o.format) {
		return nil, usagef("--format must be raw or payment")
	}
	apps := slices.DeleteFunc(slices.Clone(source.Destinations), func(d spec.Destination) bool {
		return !d.Payments || d.Broker != nil || d.Pull != nil && o.url == ""
	})
	named := slices.IndexFunc(apps, func(d spec.Destination) bool {
		return o.url != "" && d.URL == spec.ParseHTTPURL(o.url).String()
	})
	switch {
	case o.format == "raw", o.format == "" && named < 0:
		return nil, nil
	case o.key != "":
		return nil, usagef("--key names a provider's key, and payment messages are signed with the destination's secret")
	case len(apps) == 0:
		return nil, usagef("--format payment signs as a destination does, "+
			"and %s has no HTTP destination with format: payment", source.Name)
	}
	return &apps[max(named, 0)], nil
}

func callbackRequests(ctx context.Context, source *spec.Source, target string, run *scenario.Run, header http.Header,
	keyID string,
) (requests []outgoing) {
	for _, c := range run.Callbacks {
		name := c.Name
		if c.Repeat {
			name += ", again"
		}
		requests = append(requests, outgoing{name, func() (*http.Request, error) {
			r := c.Request(time.Now())
			maps.Copy(r.Header, header)
			r, err := signFor(source, target, r, keyID)
			if err != nil {
				return nil, usagef("cannot sign for %s: %w", source.Name, err)
			}
			return newRequest(ctx, target, r)
		}})
	}
	return requests
}

// messagesFor returns the messages of a run that a gateway would send to a destination.
func messagesFor(source *spec.Source, to *spec.Destination, run *scenario.Run) (taken []scenario.Message, err error) {
	filter, err := newAppFilter(source.Scheme, to)
	if err != nil {
		return nil, err
	}
	for _, m := range scenario.Messages(source, run.Callbacks, time.Now()) {
		body, err := json.Marshal(m.PaymentMessage)
		if err != nil {
			return nil, err
		}
		if filter.leavesOut(m.Type, m.Data.PaymentID, body) == "" {
			taken = append(taken, m)
		}
	}
	return taken, nil
}

func messageRequests(ctx context.Context, source *spec.Source, to *spec.Destination, messages []scenario.Message,
	header http.Header,
) (requests []outgoing) {
	for _, m := range messages {
		requests = append(requests, outgoing{m.Type, func() (*http.Request, error) {
			body, err := json.Marshal(m.PaymentMessage)
			if err != nil {
				return nil, err
			}
			event := inbox.Event{
				ID: m.ID, Source: source.Name, Type: m.Type, Object: m.Data.PaymentID, Status: m.Data.Status,
				Sequence: m.Data.Version, Body: body, ContentType: "application/json",
			}
			request, err := deliveryRequest(ctx, to, event)
			if err != nil {
				return nil, err
			}
			maps.Copy(request.Header, header)
			return request, nil
		}})
	}
	return requests
}

// A playedRequest is what send prints as JSON for each request of several.
type playedRequest struct {
	Request string `json:"request"`
	OrderID string `json:"order_id,omitempty"`
	answer
}

// play sends the requests in order, or only prints them. Like a provider, it goes on after a refusal.
func (a *app) play(post poster, run *scenario.Run, requests []outgoing, onlyPrint bool) error {
	refused := 0
	for i, next := range requests {
		request, err := next.sign()
		if err != nil {
			return err
		}
		if onlyPrint {
			if i > 0 {
				fmt.Fprint(a.stdout, "\r\n")
			}
			if err := request.Write(a.stdout); err != nil {
				return err
			}
			continue
		}
		if i == 0 && run.Name != "" && !a.json {
			fmt.Fprintf(a.stdout, "Order %s, %s %s: %s\n",
				safetext.Line(run.OrderID), run.Price.Text(), run.Price.Currency, run.Name)
		}
		got, err := post(request)
		err = printResult(a, playedRequest{next.name, run.OrderID, got}, err, func(playedRequest) error {
			return a.say("  %s: %s", next.name, safetext.Line(strings.TrimSpace(fmt.Sprint(got.Status, " ", got.Body))))
		})
		if err != nil {
			return err
		}
		if got.Status/100 != 2 {
			refused++
		}
	}
	if refused > 0 {
		return fmt.Errorf("%d of %s not accepted; the receiver's log has the reason",
			refused, count(len(requests), "request"))
	}
	return nil
}
