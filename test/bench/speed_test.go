//go:build linux

package bench

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/postern/postern/internal/testenv"
)

var (
	turns = flag.Int("turns", 5, "times that each figure is taken")
	peer  = flag.String("peer", "", "a shell command that receives Stripe's events, signed with $SECRET, "+
		"at http://$LISTEN/hooks/stripe, and delivers them to $SINK")
	previous = flag.String("previous", "", "the absolute path of an earlier postern binary, for BenchmarkPrevious")

	saturating = load{connections: 64, lasts: 10 * time.Second, orders: true}
)

// A sample is one turn of one kind of work.
type sample struct {
	rate float64
	p99  time.Duration
	peak int
	// catchUp is the time from the end of the work until all events were read into payments, if that was awaited.
	// withReading is the rate with that time counted.
	catchUp     time.Duration
	withReading float64
	events      int
}

// measure counts answers, or deliveries if there is a sink.
func (s *server) measure(l load, to *sink) sample {
	o := s.run(l)
	rate := o.rate(l.wants())
	if to != nil {
		rate = to.rate(o)
	}
	answers := o.answers[l.wants()]
	return sample{rate: rate, p99: quantile(answers, 0.99), peak: s.memory("VmHWM"), events: len(answers)}
}

type work struct {
	name string
	run  func() sample
}

// compare runs each kind of work in turn, and logs its medians beside the first's.
func compare(b *testing.B, works ...work) {
	samples := make([][]sample, len(works))
	for range *turns {
		for i, w := range works {
			samples[i] = append(samples[i], w.run())
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n\ta second\tshare of the first\tp99\thighest peak\tall read after\tshare with reading")
	for i, w := range works {
		var rates, shares, withReading []float64
		var p99s, catchUps []time.Duration
		peak := 0
		for turn, s := range samples[i] {
			rates, shares, p99s, peak = append(rates, s.rate), append(shares,
				s.rate/samples[0][turn].rate), append(p99s, s.p99), max(peak, s.peak)
			catchUps, withReading = append(catchUps, s.catchUp), append(withReading, s.withReading/samples[0][turn].rate)
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.3f (%.3f to %.3f)\t%s\t%d MiB",
			w.name, median(rates), median(shares), slices.Min(shares), slices.Max(shares), median(p99s).Round(100*time.Microsecond), peak)
		if median(catchUps) > 0 {
			fmt.Fprintf(table, "\t%s\t%.3f", median(catchUps).Round(100*time.Millisecond), median(withReading))
		}
		fmt.Fprintln(table)
	}
	testenv.Check(b, table.Flush())
	b.Log(&text)
}

// onEmptyStore is a turn of a gateway that has just been installed.
func (r rig) onEmptyStore(l load, delivers bool) func() sample {
	return r.turn(delivers, func(g *gateway, to *sink) sample { return g.measure(l, to) })
}

// untilAllRead is onEmptyStore, and then waits for the work that was put off.
func (r rig) untilAllRead(delivers bool) func() sample {
	return r.turn(delivers, func(g *gateway, to *sink) sample {
		s := g.measure(saturating, to)
		start := time.Now()
		g.awaitLedger()
		s.catchUp, s.peak = time.Since(start), g.memory("VmHWM")
		s.withReading = 1 / (1/s.rate + s.catchUp.Seconds()/float64(s.events))
		return s
	})
}

func (r rig) turn(delivers bool, measure func(*gateway, *sink) sample) func() sample {
	return func() sample {
		var to *sink
		if delivers {
			to = newSink(r.b)
		}
		g := r.gateway().serve(to)
		defer g.discard()
		return measure(g, to)
	}
}

func BenchmarkSpeed(b *testing.B) {
	sqlite, forged := newRig(b), saturating
	postgres := sqlite.onPostgres()
	forged.forged = true
	works := []work{
		{"Baseline", func() sample {
			s := newServer(b)
			defer s.discard()
			return s.start([]string{baselineVariable + "=" + s.address}, testenv.Must(os.Executable())(b)).measure(saturating, nil)
		}},
		{"Forgeries refused", sqlite.onEmptyStore(forged, false)},
		{"SQLite, acknowledged", sqlite.untilAllRead(false)},
		{"SQLite, delivered too", sqlite.untilAllRead(true)},
		{"PostgreSQL, acknowledged", postgres.untilAllRead(false)},
		{"PostgreSQL, delivered too", postgres.untilAllRead(true)},
	}
	if *peer != "" {
		works = append(works, work{"The peer, delivered too", func() sample {
			s, to := newServer(b), newSink(b)
			defer s.discard()
			return s.start([]string{"LISTEN=" + s.address, "SINK=" + to.url, "SECRET=" + secret}, "sh", "-c",
				"exec "+*peer).measure(saturating, to)
		}})
	}
	compare(b, works...)
}

// BenchmarkPrevious runs an earlier binary and today's in turns.
func BenchmarkPrevious(b *testing.B) {
	if *previous == "" {
		b.Skip("it needs -previous")
	}
	onEachStore(b, func(b *testing.B, today rig) {
		earlier := today
		earlier.binary = *previous
		compare(b, work{"Earlier, acknowledged", earlier.onEmptyStore(saturating, false)},
			work{"Today, acknowledged", today.onEmptyStore(saturating, false)})
		compare(b, work{"Earlier, delivered too", earlier.onEmptyStore(saturating, true)},
			work{"Today, delivered too", today.onEmptyStore(saturating, true)})
	})
}

func spread(times []time.Duration) string {
	return fmt.Sprintf("median %s, p99 %s", median(times).Round(10*time.Microsecond), quantile(times, 0.99).Round(10*time.Microsecond))
}

// syncTimes times the append and sync of a page, on the disk that the stores use.
func syncTimes(b *testing.B) []time.Duration {
	file := testenv.Must(os.Create(filepath.Join(b.TempDir(), "synced")))(b)
	defer func() { testenv.Check(b, file.Close()) }()
	times := make([]time.Duration, 500)
	for i := range times {
		start := time.Now()
		testenv.Must(file.Write(make([]byte, 4096)))(b)
		testenv.Check(b, file.Sync())
		times[i] = time.Since(start)
	}
	return times
}

func BenchmarkAtRest(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		const idle = 30 * time.Second
		to := newSink(b)
		g := r.gateway().serve(to)
		time.Sleep(time.Second)
		before := g.cpuTime()
		time.Sleep(idle)
		b.Logf("start-up takes %s; idle, it uses %.2f%% of a core and %d MiB", g.startUp.Round(time.Millisecond),
			100*(g.cpuTime()-before).Seconds()/idle.Seconds(), g.memory("VmRSS"))

		var fromConnecting, fromAnswer []time.Duration
		for i := range 100 {
			time.Sleep(100 * time.Millisecond)
			o := g.run(load{connections: 1, events: 1})
			delay := to.await(i + 1).Sub(o.started)
			fromConnecting, fromAnswer = append(fromConnecting, delay), append(fromAnswer, delay-o.took)
		}
		b.Logf("the app has an idle gateway's event, from connecting: %s; from the answer: %s", spread(fromConnecting), spread(fromAnswer))

		lone := load{connections: 1, events: 5000}
		delivering := g.run(lone).answers[http.StatusOK]
		g.kill()
		paused := g.serve(nil).run(lone).answers[http.StatusOK]
		b.Logf("a lone sender is answered, while delivering: %s; paused: %s; one sync: %s", spread(delivering),
			spread(paused), spread(syncTimes(b)))
	})
}
