package traffic

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
)

// Traffic counts the requests to one source or API, on all nodes, in the last alert window.
type Traffic struct {
	New        int64
	Duplicates int64
	Replays    int64
	// Untimely counts the requests outside the time window, and Invalid all other rejections.
	Invalid  int64
	Untimely int64
	// ExpiredKey and Unexpected are the parts of Invalid whose signature was correct.
	ExpiredKey int64
	Unexpected int64
	Slow       int64
}

// Of returns the traffic of one source, or of one [APISubject].
func Of(r model.RecentCounts, subject string) Traffic {
	n := func(series string) int64 { return r.Counts[model.Counter{Subject: subject, Series: series}] }
	return Traffic{
		n(seriesNew), n(seriesDuplicate), n(seriesReplay), n(seriesInvalid), n(seriesUntimely),
		n(seriesExpiredKey), n(seriesUnexpected), n(seriesSlow),
	}
}

// FailedAttempts returns how many attempts at a destination failed in the last alert window.
func FailedAttempts(r model.RecentCounts, route model.Route) int64 {
	return r.Counts[model.Counter{Subject: route.String(), Series: seriesFailed}]
}

// Recent returns the counts of the last alert window, and the length of that window.
func (m *Meter) Recent(ctx context.Context) (model.RecentCounts, time.Duration, error) {
	window := m.parts.Spec().Alerts.Window
	recent, err := m.parts.Counters.RecentCounts(ctx, window)
	return recent, window, err
}

// ackBounds are the upper bounds, in milliseconds, of the buckets for acknowledgement times. The last one is longer
// than a request can wait before it gets a 503.
var ackBounds = [...]int{1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 75, 100, 200, 500, 1000, 2000, 5000}

var ackNames = func() (names [len(ackBounds)]string) {
	for i, bound := range ackBounds {
		names[i] = ackPrefix + strconv.Itoa(bound)
	}
	return names
}()

func ackSeries(took time.Duration) string {
	i, _ := slices.BinarySearch(ackBounds[:], int(took.Milliseconds())+1)
	return ackNames[min(i, len(ackNames)-1)]
}

// A Range is a period, ending now, that a history can cover.
type Range struct {
	Name         string
	length, step time.Duration
	// precision is how much more than its length it may cover.
	precision time.Duration
}

// Ranges lists the ranges, shortest first.
func Ranges() []Range {
	const day = 24 * time.Hour
	return []Range{
		{"10m", 10 * time.Minute, model.LongestBucket, model.LongestBucket},
		{"1h", time.Hour, time.Minute, model.LongestBucket},
		{"24h", day, time.Hour, time.Minute},
		{"7d", 7 * day, 3 * time.Hour, time.Minute},
	}
}

// A History is the traffic of all nodes, step by step. The first step begins at Start, but counts only from Since. The
// last step is not complete yet.
type History struct {
	Range        string
	Start, Since time.Time
	StepSeconds  int
	// Total sums up all sources. Series leaves out the sources and APIs that had no traffic.
	Total  Series
	Series []Series
}

// A Series has a number for each step.
type Series struct {
	Source string
	API    string

	Accepted []int64
	Repeated []int64
	Rejected []int64
	// Recovered counts the events that were rejected at first. They are in both Accepted and Rejected.
	Recovered []int64
	// The 50th and 99th percentile of the time from the end of the body to the acknowledgement. 0 means no data.
	AckMedianMS []int64
	AckSlowMS   []int64
	// Keys has each key's new events, by its id.
	Keys map[string][]int64

	acks [][len(ackBounds)]int64
}

func newSeries(subject string, steps int) *Series {
	line := func() []int64 { return make([]int64, steps) }
	s := &Series{
		Source: subject, Accepted: line(), Repeated: line(), Rejected: line(), Recovered: line(),
		AckMedianMS: line(), AckSlowMS: line(), Keys: map[string][]int64{}, acks: make([][len(ackBounds)]int64, steps),
	}
	if api, ok := strings.CutPrefix(subject, APISubject("")); ok {
		s.Source, s.API = "", api
	}
	return s
}

func (s *Series) add(series string, step int, n int64) {
	switch series {
	case seriesNew:
		s.Accepted[step] += n
	case seriesRecoveredEvent:
		s.Accepted[step] += n
		s.Recovered[step] += n
	case seriesDuplicate, seriesReplay:
		s.Repeated[step] += n
	case seriesInvalid, seriesUntimely:
		s.Rejected[step] += n
	}
	if i := slices.Index(ackNames[:], series); i >= 0 {
		s.acks[step][i] += n
	}
	if id, ok := strings.CutPrefix(series, keyPrefix); ok && s.Source+s.API != "" {
		if s.Keys[id] == nil {
			s.Keys[id] = make([]int64, len(s.Accepted))
		}
		s.Keys[id][step] += n
	}
}

func (s *Series) finish() Series {
	for step, counts := range s.acks {
		var total, below int64
		for _, n := range counts {
			total += n
		}
		for i, n := range counts {
			if n > 0 && 2*below < total {
				s.AckMedianMS[step] = int64(ackBounds[i])
			}
			if n > 0 && 100*below < 99*total {
				s.AckSlowMS[step] = int64(ackBounds[i])
			}
			below += n
		}
	}
	return *s
}

// History returns the traffic of the named range. Without a name, it takes the shortest range that holds all recorded
// traffic, up to a day.
func (m *Meter) History(ctx context.Context, name string) (History, error) {
	now, err := m.parts.Now(ctx)
	if err != nil {
		return History{}, err
	}
	first, err := m.parts.Counters.FirstCount(ctx)
	if err != nil {
		return History{}, err
	}
	ranges := Ranges()
	r := ranges[slices.IndexFunc(ranges, func(r Range) bool {
		holdsAll := first.IsZero() || now.Sub(first) < r.length
		return r.Name == name || name == "" && (holdsAll || r.Name == "24h")
	})]
	since := now.Add(-r.length).Truncate(r.precision).UTC()
	start, steps := since.Truncate(r.step), int(r.length/r.step)+1
	h := History{Range: r.Name, Start: start, Since: since, StepSeconds: int(r.step.Seconds()), Series: []Series{}}
	bars, err := m.parts.Counters.Bars(ctx, start, since, r.step)
	total, bySubject, newNames := newSeries("", steps), map[string]*Series{}, map[string]string{}
	for _, source := range m.parts.Spec().Sources {
		newNames[source.RenamedFrom] = source.Name // Its events have moved to the new name too.
	}
	for _, b := range bars {
		if b.Series == seriesFailed {
			continue
		}
		subject := cmp.Or(newNames[b.Subject], b.Subject)
		s, step := bySubject[subject], min(b.Index, steps-1)
		if s == nil {
			s = newSeries(subject, steps)
			bySubject[subject] = s
		}
		s.add(b.Series, step, b.N)
		if s.API == "" {
			total.add(b.Series, step, b.N)
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(bySubject)) {
		h.Series = append(h.Series, bySubject[subject].finish())
	}
	h.Total = total.finish()
	return h, err
}
