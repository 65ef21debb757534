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
}

// measure counts answers, or deliveries if there is a sink.
func (s *server) measure(l load, to *sink) sample {
	o := s.run(l)
	rate := o.rate(l.wants())
	if to != nil {
		rate = to.rate(o)
	}
	return sample{rate, quantile(o.answers[l.wants()], 0.99), s.memory("VmHWM")}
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
	fmt.Fprintln(table, "\n\ta second\tshare of the first\tp99\thighest peak")
	for i, w := range works {
		var rates, shares []float64
		var p99s []time.Duration
		peak := 0
		for turn, s := range samples[i] {
			rates, shares, p99s, peak = append(rates, s.rate), append(shares,
				s.rate/samples[0][turn].rate), append(p99s, s.p99), max(peak, s.peak)
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.3f (%.3f to %.3f)\t%s\t%d MiB\n",
			w.name, median(rates), median(shares), slices.Min(shares), slices.Max(shares), median(p99s).Round(100*time.Microsecond), peak)
	}
	testenv.Check(b, table.Flush())
	b.Log(&text)
}

// onEmptyStore is a turn of a gateway that has just been installed.
func (r rig) onEmptyStore(l load, delivers bool) func() sample {
	return func() sample {
		var to *sink
		if delivers {
			to = newSink(r.b)
		}
		g := r.gateway().serve(to)
		defer g.discard()
		return g.measure(l, to)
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
		{"SQLite, acknowledged", sqlite.onEmptyStore(saturating, false)},
		{"SQLite, delivered too", sqlite.onEmptyStore(saturating, true)},
		{"PostgreSQL, acknowledged", postgres.onEmptyStore(saturating, false)},
		{"PostgreSQL, delivered too", postgres.onEmptyStore(saturating, true)},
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

// More senders come than there is room for, and then the database stops too.
func BenchmarkOverload(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		g := r.gateway().serve(nil)
		flood := func(what string, connections int) {
			o := load{connections: connections, lasts: 10 * time.Second}.run(b.Context(), g.address)
			text := fmt.Sprintf("%d connections%s, peak %d MiB:", connections, what, g.memory("VmHWM"))
			for _, status := range []int{http.StatusOK, http.StatusServiceUnavailable, 0} {
				answers := o.answers[status]
				text += fmt.Sprintf("\n%8d got %3d, %s", len(answers), status, spread(answers))
			}
			b.Log(text)
		}
		flood("", 2000)
		if flood("", 5000); r.postgres != nil {
			r.postgres.Freeze()
			defer r.postgres.Thaw()
			flood(" and a frozen database", 5000)
		}
	})
}
