package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/yamlread"
)

// A chart is drawn in a box that is one unit wide for each step, and 100 high.
type chart struct {
	Label string
	Steps int
	// Top and Middle label the scale, and Times the start, the middle and the end.
	Top, Middle string
	Times       [3]string
	Per         string
	Lines       []line
	Columns     []column
	Empty       bool
}

// A line is one series.
type line struct {
	Name, Class, Total string
	values             []int64
}

// A column is one step.
type column struct {
	X      int
	Title  string
	Blocks []block
}

type block struct {
	Class     string
	Y, Height float64
}

func sum(values []int64) (total int64) {
	for _, n := range values {
		total += n
	}
	return total
}

// roundUp returns the top of a scale. Half of it is a whole number too.
func roundUp(n int64) int64 {
	unit := int64(math.Pow10(int(math.Log10(float64(max(n, 1))))))
	for _, times := range []int64{2, 4, 6, 8} {
		if n <= times*unit {
			return times * unit
		}
	}
	return 10 * unit
}

// newChart stacks lines. With overlap, each line starts at zero and covers the previous one.
func newChart(label string, h api.History, unit string, overlap bool, lines ...line) chart {
	step := time.Duration(h.StepSeconds) * time.Second
	c := chart{Label: label, Steps: len(h.Total.Accepted), Lines: lines, Per: yamlread.FormatDuration(step)}
	layout := map[string]string{"10m": time.TimeOnly, "1h": "15:04", "24h": "Mon 15:04", "7d": "Jan 2 15:04"}[h.Range]
	at := func(i int) string {
		return h.Start.Add(max(time.Duration(i)*step, h.Since.Sub(h.Start))).Format(layout)
	}
	c.Times = [3]string{at(0), at(c.Steps / 2), "now"}

	var highest int64
	for i := range c.Steps {
		var stacked int64
		for _, l := range lines {
			stacked += l.values[i]
			if overlap {
				stacked = l.values[i]
			}
			highest = max(highest, stacked)
		}
	}
	top := roundUp(highest)
	c.Top, c.Middle, c.Empty = humanize.Comma(top)+unit, humanize.Comma(top/2)+unit, highest == 0
	for i := range c.Steps {
		col, ground, facts := column{X: i}, 100.0, []string{at(i) + " UTC"}
		for _, l := range lines {
			if l.values[i] == 0 {
				continue
			}
			// One rejection among thousands must still be visible.
			height := max(math.Round(1000*float64(l.values[i])/float64(top))/10, 1)
			col.Blocks = append(col.Blocks, block{l.Class, ground - height, height})
			facts = append(facts, fmt.Sprintf("%s: %s%s", l.Name, humanize.Comma(l.values[i]), unit))
			if !overlap {
				ground -= height
			}
		}
		if col.Blocks != nil {
			col.Title = strings.Join(facts, "\n")
			c.Columns = append(c.Columns, col)
		}
	}
	return c
}

func counted(name, class string, values []int64) line {
	return line{name, class, humanize.Comma(sum(values)), values}
}

func totalsOf(h api.History, s api.Series) totals {
	traffic := newChart("Requests", h, "", false, counted("Accepted", "c0", s.Accepted),
		counted("Repeated", "c1", s.Repeated), counted("Rejected", "c2", s.Rejected))
	return totals{traffic, sum(s.Accepted), sum(s.Repeated), sum(s.Rejected), sum(s.Recovered)}
}

func ackChart(h api.History) chart {
	worst := func(name, class string, values []int64) line {
		return line{name, class, fmt.Sprintf("up to %d ms", slices.Max(values)), values}
	}
	return newChart("Time to acknowledge", h, " ms", true,
		worst("p99", "c4", h.Total.AckSlowMS), worst("Median", "c3", h.Total.AckMedianMS))
}

// seriesOf returns the series of a source or an API. It is all zeros if there was no traffic.
func seriesOf(h api.History, source, apiName string) api.Series {
	i := slices.IndexFunc(h.Series, func(s api.Series) bool { return s.Source == source && s.API == apiName })
	if i >= 0 {
		return h.Series[i]
	}
	flat := make([]int64, len(h.Total.Accepted))
	return api.Series{Accepted: flat, Repeated: flat, Rejected: flat}
}
