package providermock

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// PageSize is how many objects each page of a list has, whatever a client asks for.
const PageSize = 2

// unixSeconds stands in for a layout of package time.
const unixSeconds = "unix"

// A page is a part of a list.
type page struct {
	// items is a JSON list, and last is the id of its last object.
	items, last string
	more        bool
	// pages counts the pages of the whole list.
	pages int
}

// A listing is a request for a page. It starts after the object with an id, or else at an offset.
type listing struct {
	collection    string
	since, layout string
	after         string
	offset        int
}

// list answers with a page of the objects since a time, newest first.
func (c *call) list(l listing, render func(page) string) answer {
	since, err := time.Parse(l.layout, l.since)
	if l.layout == unixSeconds {
		var seconds int64
		seconds, err = strconv.ParseInt(l.since, 10, 64)
		since = time.Unix(seconds, 0)
	}
	if err != nil {
		return c.wrong("no start time in the provider's format")
	}
	all := slices.DeleteFunc(slices.Clone(c.server.objects[l.collection]), func(o object) bool { return o.created.Before(since) })
	slices.SortStableFunc(all, func(a, b object) int { return b.created.Compare(a.created) })
	start := l.offset
	if l.after != "" {
		start = 1 + slices.IndexFunc(all, func(o object) bool { return o.id == l.after })
	}
	if start < 0 || start == 0 && l.after != "" {
		return c.wrong("a position that is not in the list")
	}
	p := page{more: start+PageSize < len(all), pages: (len(all) + PageSize - 1) / PageSize}
	var items []string
	for _, o := range all[min(start, len(all)):min(start+PageSize, len(all))] {
		items, p.last = append(items, o.json), o.id
	}
	p.items = "[" + strings.Join(items, ",") + "]"
	return answer{body: render(p)}
}

// cursor returns the JSON of the next page's cursor.
func (p page) cursor() string {
	if !p.more {
		return "null"
	}
	return strconv.Quote(p.last)
}

// number returns 0 for a parameter that is absent.
func (c *call) number(parameter string) int {
	n, _ := strconv.Atoi(c.query(parameter))
	return n
}
