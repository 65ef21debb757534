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
		o := item.Object("name", "url", "secret", "secret_file", "insecure_unsigned", "types", "retry", "format",
			"on_stale", "paused", "timeout", "concurrency", "rate_limit", "breaker", "renamed_from",
			"tls", "username", "password", "token", "credentials_file", "sasl")
		if len(items) > 1 {
			o.Require("name", "each of several destinations needs one, as its queue is kept under it")
		}
		destinations = append(destinations, l.readDestination(o))
	}
	return destinations
}

func (l *Loader) readDestination(o yamlread.Object) spec.Destination {
	d := spec.DefaultDestination()
	d.Name = o.Get("name").Word(d.Name)
	d.RenamedFrom = o.Get("renamed_from").Word("")
	d.URL, d.Broker = l.readTarget(o)
	// A URL that could not be read may be a broker's, which needs no secret.
	d.SigningKeys = l.readSigningKeys(o, d.Broker == nil && !o.Get("url").Unchecked())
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

// readTarget reads url, and the settings that depend on the kind of URL.
func (l *Loader) readTarget(o yamlread.Object) (string, *spec.Broker) {
	v := o.Require("url", "give your app's, such as http://127.0.0.1:3000/hooks")
	text := v.Word("")
	prefix, rest, _ := strings.Cut(text, "://")
	if kind := spec.BrokerKind(strings.ToLower(prefix)); kind == spec.NATS || kind == spec.Kafka {
		b := l.readBroker(o, kind, rest)
		return b.URL(), b
	}
	u := spec.ParseHTTPURL(text)
	if u == nil {
		v.Errorf("must start with http://, https://, nats:// or kafka://; give your app's or broker's URL")
		return "", nil
	}
	onlyFor(o, "nats:// and kafka://", "tls", "username", "password")
	onlyFor(o, "nats://", "token", "credentials_file")
	onlyFor(o, "kafka://", "sasl")
	return u.String(), nil
}

// onlyFor refuses settings that belong to other kinds of destination.
func onlyFor(o yamlread.Object, kinds string, names ...string) {
	for _, name := range names {
		if v := o.Get(name); v.Present() {
			v.Errorf("applies only to %s destinations; remove it", kinds)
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
