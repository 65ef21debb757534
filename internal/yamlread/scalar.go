package yamlread

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"
)

var variable = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
var bareVariable = regexp.MustCompile(`^\$[A-Z_][A-Z0-9_]*$`)
var variableName = regexp.MustCompile(`^\$\{([A-Za-z_][A-Za-z0-9_]*)\}$`)

// AnyText returns a scalar exactly as written, so 007 and 1.10 stay text. It may be empty.
func (v Value) AnyText() string {
	switch {
	case v.node == nil:
		return ""
	case v.node.Kind != yaml.ScalarNode:
		v.Errorf("must be a single value; if it starts with { or [, put it in quotes")
		return ""
	case !strings.HasPrefix(v.node.ShortTag(), "!!"):
		v.Errorf("starts with !, which YAML reads as a tag; put it in quotes")
		return ""
	case isNull(v.node):
		v.Errorf("has no value; give it one or remove the line")
		return ""
	case v.doc.env == nil:
		return v.node.Value
	case bareVariable.MatchString(v.node.Value):
		// As literal text, it would be a secret that anyone could guess.
		v.Errorf("looks like a variable without its braces; write ${NAME}")
		return ""
	}
	return variable.ReplaceAllStringFunc(v.node.Value, v.expand)
}

func (v Value) expand(reference string) string {
	if strings.HasPrefix(reference, "$$") {
		return reference[1:]
	}
	match := variableName.FindStringSubmatch(reference)
	if match == nil {
		v.Errorf("holds ${ without a plain variable name; write ${NAME}, or $${ for the characters themselves")
		return ""
	}
	name := match[1]
	value, set := v.doc.env(name)
	switch {
	case !set && name != strings.ToUpper(name) && strings.ContainsAny(name, "0123456789"):
		v.Errorf("that environment variable is not set; " +
			"its name is not shown, as it looks like a secret, which needs no ${ }")
	case !set:
		v.Unavailable("environment variable "+name+" is not set", "export it before starting")
	case value == "":
		v.Unavailable("environment variable "+name+" is empty", "give it a value")
	}
	return value
}

// Text is like AnyText, but records an error if the value is present and empty.
func (v Value) Text() string {
	text := v.AnyText()
	if v.Present() && strings.TrimSpace(text) == "" {
		v.Errorf("is empty; give it a value")
		return ""
	}
	return text
}

// Word is like Text, but trims white space. It returns def if the value is absent.
func (v Value) Word(def string) string {
	if !v.Present() {
		return def
	}
	return strings.TrimSpace(v.Text())
}

// Words reads a list of words.
func (v Value) Words() []string {
	var words []string
	for _, item := range v.List() {
		words = append(words, item.Word(""))
	}
	return words
}

// OneOf returns the option that was written. It returns the first option if the value is absent or invalid.
func (v Value) OneOf(options ...string) string {
	word := strings.ToLower(v.Word(options[0]))
	if !slices.Contains(options, word) {
		v.Errorf("must be one of %s", strings.Join(options, ", "))
		return options[0]
	}
	return word
}

// Bool reads true, yes, on, false, no or off. It returns false if the value is absent.
func (v Value) Bool() bool {
	switch strings.ToLower(v.Word("false")) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		v.Errorf("must be true or false")
	}
	return false
}

// Int reads a whole number from low to high.
func (v Value) Int(def, low, high int) int {
	if !v.Present() {
		return def
	}
	n, err := strconv.Atoi(v.Word(""))
	if err != nil || n < low || n > high {
		v.Errorf("must be a whole number from %d to %d", low, high)
		return def
	}
	return n
}

// Duration reads a positive duration, in Go's units or in days.
func (v Value) Duration(def time.Duration) time.Duration {
	if !v.Present() {
		return def
	}
	d, ok := ParseDuration(v.Word(""))
	if !ok {
		v.Errorf("must be a positive duration with its unit, such as 30s, 5m, 12h or 30d")
		return def
	}
	return d
}

// ParseDuration reads a duration that is positive and at most a century.
func ParseDuration(text string) (time.Duration, bool) {
	const century = 100 * 366 * 24 * time.Hour
	text = strings.ReplaceAll(text, " ", "")
	var scale int64 = 1
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	return time.Duration(int64(d) * scale), err == nil && d > 0 && int64(d) <= int64(century)/scale
}

// FormatDuration writes a duration in a short form that ParseDuration reads. It rounds to the second, or to the minute
// from one hour up.
func FormatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d.Abs() >= time.Hour:
		d = d.Round(time.Minute)
	case d.Abs() >= time.Second:
		d = d.Round(time.Second)
	default:
		return d.Round(time.Millisecond).String()
	}
	if d%day == 0 {
		return strconv.Itoa(int(d/day)) + "d"
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// Size reads a number of bytes from 1 to limit.
func (v Value) Size(def, limit int) int {
	if !v.Present() {
		return def
	}
	// Reject commas, because humanize reads 1,5MiB as 15 MiB.
	word := v.Word("")
	n, err := humanize.ParseBytes(word)
	if err != nil || n == 0 || n > uint64(limit) || strings.Contains(word, ",") {
		v.Errorf("must be a size such as 256KiB or 1.5MiB, at most %s", humanize.IBytes(uint64(limit)))
		return def
	}
	return int(n)
}

// Time reads an instant. A date alone means its start in UTC.
func (v Value) Time() time.Time {
	if !v.Present() {
		return time.Time{}
	}
	word := strings.Replace(v.Word(""), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, word); err == nil {
			return t
		}
	}
	v.Errorf("must be a time with its zone, such as 2027-01-01T00:00:00Z, or a date such as 2027-01-01")
	return time.Time{}
}

// Network reads an IP address or a CIDR range.
func (v Value) Network() netip.Prefix {
	word := v.Word("")
	if addr, err := netip.ParseAddr(word); err == nil {
		addr = addr.Unmap()
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	prefix, err := netip.ParsePrefix(word)
	if err != nil || prefix.Addr().Is4In6() {
		v.Errorf("must be an IP address or a range such as 203.0.113.0/24; write several as [a, b]")
	}
	return prefix.Masked()
}

// JSONOrText is like Text, but also accepts JSON that was pasted without quotes. YAML reads such JSON as a map, and
// JSONOrText converts the map back to JSON.
func (v Value) JSONOrText() string {
	if !v.IsMap() {
		return v.Text()
	}
	var tree map[string]any
	err := v.node.Decode(&tree)
	text, encodeErr := json.Marshal(tree)
	if err != nil || encodeErr != nil {
		v.Errorf("must be text or JSON")
	}
	return string(text)
}
