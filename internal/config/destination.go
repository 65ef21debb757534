package config

import (
	"strconv"
	"strings"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

func (l *Loader) readDestinations(v yamlread.Value) (destinations []spec.Destination) {
	items := v.List()
	for _, item := range items {
		kind := l.kindOf(item)
		o := kind.object(item)
		if len(items) > 1 {
			o.Require("name", "each of several destinations needs one, as its queue is kept under it")
		}
		destinations = append(destinations, l.readDestination(o, kind))
	}
	return destinations
}

func (l *Loader) readDestination(o yamlread.Object, kind destinationKind) spec.Destination {
	d := spec.DefaultDestination()
	d.Name = o.Get("name").Word(d.Name)
	d.RenamedFrom = o.Get("renamed_from").Word("")
	l.readTarget(o, kind, &d)
	// A URL that could not be read may be a broker's, which needs no secret.
	d.SigningKeys = l.readSigningKeys(o, d.Broker == nil && d.Pull == nil && !urlSetting(o).Unchecked())
	format := o.Get("format").OneOf("raw", "cloudevents", "payment")
	d.CloudEvents, d.Payments = format == "cloudevents", format == "payment"
	d.SkipStale = o.Get("on_stale").OneOf("flag", "skip") == "skip"
	d.Paused = o.Get("paused").Bool()
	d.Timeout = o.Get("timeout").Duration(d.Timeout)
	d.Concurrency = o.Get("concurrency").Int(d.Concurrency, 1, spec.MaxConcurrency)
	d.Rate = readRate(o.Get("rate_limit"))
	breaker := o.Get("breaker").Object("failures", "cooldown")
	d.BreakerFailures = breaker.Get("failures").Int(d.BreakerFailures, 1, 1_000_000)
	d.BreakerCooldown = breaker.Get("cooldown").Duration(d.BreakerCooldown)
	if types := o.Get("types"); types.Present() {
		d.Types = append([]string{}, types.Words()...)
	}
	d.Where = readWhere(o.Get("where"))
	if retry := o.Get("retry"); retry.Present() {
		if retry.Blank() {
			retry.Errorf("has no value; write [] for no retries, or remove it for the default")
		}
		d.Retry = nil
		for _, wait := range retry.List() {
			d.Retry = append(d.Retry, wait.Duration(0))
		}
	}
	return d
}

// readTarget reads where a destination's events go.
func (l *Loader) readTarget(o yamlread.Object, kind destinationKind, d *spec.Destination) {
	if kind == pullKind {
		d.Pull, d.Timeout = l.readPull(o.Get("pull")), spec.DefaultLease
		return
	}
	v := l.requireSecret(o, "url", "give your app's, such as http://127.0.0.1:3000/hooks, or set pull instead")
	text := v.word()
	switch kind {
	case natsKind, kafkaKind:
		prefix, rest, _ := strings.Cut(text, "://")
		d.Broker = l.readBroker(o, spec.BrokerKind(strings.ToLower(prefix)), rest)
		d.URL = d.Broker.URL()
	case httpKind:
		d.URL = spec.ParseHTTPURL(text).String()
		d.Auth = l.readAuth(o, d.URL)
	default:
		v.Errorf("must start with http://, https://, nats:// or kafka://; give your app's or broker's URL")
		// The url may only lack a variable, as in CI. Then the mistakes in these settings are still worth finding.
		if o.Get("headers").Present() || o.Get("headers_file").Present() || o.Get("oauth2").Present() {
			d.Auth = l.readAuth(o, "")
		}
	}
}

func readRate(v yamlread.Value) float64 {
	if !v.Present() {
		return 0
	}
	count, unit, _ := strings.Cut(strings.ReplaceAll(v.Word(""), " ", ""), "/")
	n, err := strconv.ParseUint(count, 10, 32)
	seconds := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600}[unit]
	if err != nil || n == 0 || seconds == 0 {
		v.Errorf("must be a number of attempts such as 50/s, 600/m or 1000/h")
		return 0
	}
	return float64(n) / seconds
}
