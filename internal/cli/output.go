package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/safetext"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A meter shows a long command's progress on one line, but only on a terminal.
type meter struct {
	to io.Writer
	on bool

	mu      sync.Mutex
	shownAt time.Time
}

const clearLine = "\r\x1b[K"

func (m *meter) show(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.on && time.Since(m.shownAt) > 100*time.Millisecond {
		m.shownAt = time.Now()
		fmt.Fprintf(m.to, clearLine+format, args...)
	}
}

func (m *meter) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.shownAt.IsZero() {
		m.shownAt = time.Time{}
		fmt.Fprint(m.to, clearLine)
	}
}

// A metered writer shows on a meter how many bytes it has written, followed by suffix.
type metered struct {
	io.Writer
	meter   *meter
	suffix  string
	written uint64
}

func (m *metered) Write(p []byte) (int, error) {
	n, err := m.Writer.Write(p)
	m.written += uint64(n)
	m.meter.show("%s%s", humanize.IBytes(m.written), m.suffix)
	return n, err
}

func printJSON[T any](w io.Writer, values ...T) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, safetext.JSON(lines.String()))
	return err
}

// A table aligns columns of text. It escapes each cell, because the text may be untrusted.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(safetext.Line(cell), "-")
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

// fact prints a label and its value, unless the value is empty.
func (t table) fact(label, value string) {
	if value != "" {
		t.row(label, value)
	}
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

// count returns a number with its noun, as in "1 event" or "2 deliveries".
func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, ok := strings.CutSuffix(noun, "ry"); ok {
		noun = stem + "rie"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// say prints one line on standard output.
func (a *app) say(format string, args ...any) error {
	_, err := fmt.Fprintf(a.stdout, format+"\n", args...)
	return err
}

// command returns a command line that the user can paste.
func (a *app) command(args string) string {
	program := os.Args[0]
	if strings.Contains(program, "go-build") {
		program = "go run ./cmd/postern"
	}
	if a.configFile != config.DefaultFile {
		args += " -c " + safetext.ShellWord(a.configFile)
	}
	return program + " " + args + a.server.flags()
}
