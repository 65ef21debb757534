package scheme

import (
	"slices"
	"strconv"
	"time"

	"github.com/postern/postern/internal/yamlread"
)

const (
	formatUnix    = "unix"
	formatUnixMS  = "unix-ms"
	formatRFC3339 = "rfc3339"
	formatISO8601 = "iso8601"

	// firstMillis is the smallest number that is read as milliseconds. It is in 1973; as seconds it would be in 5138.
	firstMillis = 100_000_000_000
	// maxTimestamp caps a timestamp. In both units it is outside every window and cannot overflow.
	maxTimestamp = 1 << 50

	zonelessLayout = "2006-01-02T15:04:05"
)

// A timestampSpec says where a request's timestamp is and which formats it may have.
type timestampSpec struct {
	locator
	formats []string
	// window is 0 if a retry may keep its first timestamp.
	window time.Duration
}

func readTimestampSpec(v yamlread.Value) *timestampSpec {
	if !v.Present() {
		return nil
	}
	o := v.Object(append(locatorFields(), "format", "window")...)
	c := &timestampSpec{locator: readLocator(o)}
	for _, format := range o.Get("format").List() {
		c.formats = append(c.formats, format.OneOf(formatUnix, formatUnixMS, formatRFC3339, formatISO8601))
	}
	if c.formats == nil {
		c.formats = []string{formatUnix}
	}
	if window := o.Get("window"); window.Word("") != "none" {
		c.window = window.Duration(defaultWindow)
	}
	return c
}

func (c *timestampSpec) takes(format string) bool { return slices.Contains(c.formats, format) }

func (c *timestampSpec) parse(text string) (time.Time, bool) {
	if seconds, millis := c.takes(formatUnix), c.takes(formatUnixMS); seconds || millis {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			n = min(max(n, -maxTimestamp), maxTimestamp)
			if millis && (!seconds || n >= firstMillis) {
				return time.UnixMilli(n), true
			}
			return time.Unix(n, 0), true
		}
	}
	var layouts []string
	if c.takes(formatISO8601) {
		layouts = []string{
			time.RFC3339, zonelessLayout, zonelessLayout + "Z0700", zonelessLayout + "Z07", "20060102T150405Z0700",
		}
	} else if c.takes(formatRFC3339) {
		layouts = []string{time.RFC3339}
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func (c *timestampSpec) format(t time.Time) string {
	switch c.formats[0] {
	case formatUnixMS:
		return strconv.FormatInt(t.UnixMilli(), 10)
	case formatRFC3339:
		return t.UTC().Format(time.RFC3339)
	case formatISO8601:
		return t.UTC().Format(zonelessLayout)
	default:
		return strconv.FormatInt(t.Unix(), 10)
	}
}
