package config

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// A destinationKind decides which fields a destination can have. It is empty if the url could not be read.
type destinationKind string

// The kinds, as messages name them.
const (
	httpKind  destinationKind = "HTTP"
	natsKind  destinationKind = "nats://"
	kafkaKind destinationKind = "kafka://"
	pullKind  destinationKind = "pull"
)

// A destinationField belongs to some kinds of destination, or to all if kinds is nil.
type destinationField struct {
	name  string
	kinds []destinationKind
}

func destinationFields() (fields []destinationField) {
	add := func(kinds []destinationKind, names ...string) {
		for _, name := range names {
			fields = append(fields, destinationField{name, kinds})
		}
	}
	pushed := []destinationKind{httpKind, natsKind, kafkaKind}
	add(nil, "name")
	add(pushed, "url", "url_file")
	add([]destinationKind{pullKind}, "pull")
	add(nil, "secret", "secret_file", "insecure_unsigned", "types", "where", "retry", "format", "on_stale", "paused", "timeout",
		"rate_limit", "renamed_from")
	add(pushed, "concurrency", "breaker")
	add(pushed, "tls")
	add([]destinationKind{httpKind}, "headers", "headers_file", "oauth2")
	add([]destinationKind{natsKind, kafkaKind}, "username", "username_file", "password", "password_file")
	add([]destinationKind{natsKind}, "token", "token_file", "credentials_file")
	add([]destinationKind{kafkaKind}, "sasl")
	return fields
}

func (l *Loader) kindOf(destination yamlread.Value) destinationKind {
	// The fields are not known yet, so this cannot use Loader.secret.
	address := secretSetting{field(destination, "url"), yamlread.Value.Text}
	if file := field(destination, "url_file"); file.Present() {
		address = secretSetting{file, l.readFile}
	}
	if pull := field(destination, "pull"); pull.Present() {
		if address.Present() {
			address.Errorf("cannot be used together with pull; keep one, or make them two destinations")
		}
		return pullKind
	}
	text := address.word()
	prefix, _, _ := strings.Cut(text, "://")
	switch kind := spec.BrokerKind(strings.ToLower(prefix)); {
	case kind == spec.NATS:
		return natsKind
	case kind == spec.Kafka:
		return kafkaKind
	case spec.ParseHTTPURL(text) != nil:
		return httpKind
	}
	return ""
}

// object reads a destination's fields, and refuses those that its kind does not have.
func (kind destinationKind) object(destination yamlread.Value) yamlread.Object {
	var known []string
	for _, f := range destinationFields() {
		if kind == "" || f.kinds == nil || slices.Contains(f.kinds, kind) {
			known = append(known, f.name)
		} else if v := field(destination, f.name); v.Present() {
			v.Errorf("applies only to %s destinations; remove it", joinKinds(f.kinds))
		}
	}
	return destination.Object(known...)
}

func joinKinds(kinds []destinationKind) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	return english.WordSeries(names, "and")
}
