package console

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/safetext"
)

// A frame is a page's content with what every page shows around it.
type frame[T any] struct {
	Title, Section string
	Caller         access.Caller
	Notice         notice
	Alerts         int
	Reviews        string
	// Here is the page's own address.
	Here *url.URL
	Page T
}

func frameFor[T any](req *request, title, section string, content T) frame[T] {
	f := frame[T]{Title: title, Section: section, Caller: req.caller, Here: req.r.URL, Page: content}
	if req.isForPart() {
		return f
	}
	if !req.isRefresh() { // The notice belongs to the page that an action leads to, perhaps in another tab.
		f.Notice = req.takeNotice()
	}
	if req.caller.Name != "" {
		firing, _ := get[api.Alerts](req, "alerts", url.Values{"limit": {"99"}}) // The page can do without the count.
		f.Alerts, f.Reviews = len(firing.Alerts), countReviews(req)
	}
	return f
}

// parsePage parses a template when its page is first shown. A faulty template is a bug, which the tests would find.
func parsePage(name string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return template.Must(template.New("frame.html").Funcs(template.FuncMap{
			"ago": ago, "utc": utc, "comma": humanize.Comma, "plural": plural, "sentence": sentence, "tone": tone,
			"words": words, "link": withParams, "offset": offset,
			"meaning": meaning, "format": formatPayload, "line": safetext.Line,
			"amount": amount, "nonZero": nonZero, "orderLink": orderLink, "matched": matched,
			"outcomes": payment.Outcomes, "flags": payment.Flags,
			"random": rand.Text,
			"list":   func(items ...string) []string { return items },
			"size":   func(n int) string { return humanize.IBytes(uint64(n)) },
		}).ParseFS(files, "pages/frame.html", "pages/parts.html", "pages/money.html", "pages/alertparts.html",
			"pages/"+name+".html"))
	})
}

func render[T any](w http.ResponseWriter, status int, t func() *template.Template, f frame[T]) {
	text, _, err := execute(t, f)
	if err != nil {
		http.Error(w, "the page could not be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	send(w, status, text)
}

// execute makes a page. If its notice has a form, it also reports whether the page has that form.
func execute[T any](t func() *template.Template, f frame[T]) (text string, hasForm bool, err error) {
	var html strings.Builder
	if err := t().Execute(&html, f); err != nil || f.Notice.Form == nil {
		return html.String(), false, err
	}
	text, hasForm = refill(html.String(), f.Notice)
	return text, hasForm, nil
}

func send(w http.ResponseWriter, status int, page string) {
	renewDeadline(w)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	// The template escapes markup. This also escapes characters that are invisible or reverse the text.
	_, _ = io.WriteString(w, keepOrder(safetext.Block(page)))
}

func utc(t time.Time) string { return t.UTC().Format(time.DateTime) }

func ago(t time.Time) string {
	d, form := time.Since(t), "%s ago"
	if d < 0 {
		d, form = -d, "in %s"
	}
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if d >= 2*unit.size {
			return fmt.Sprintf(form, fmt.Sprint(int64(d.Round(unit.size)/unit.size), unit.name))
		}
	}
	return "just now"
}

func offset(ms int64) string { return fmt.Sprintf("%+.1f s", float64(ms)/1000) }

// sentence turns an error's text into a sentence.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	// A name such as clock_error keeps its case.
	if word, _, _ := strings.Cut(text, " "); !strings.Contains(word, "_") {
		first = unicode.ToUpper(first)
	}
	return string(first) + strings.TrimSuffix(text[size:], ".") + "."
}

func words(name string) string {
	return strings.TrimSuffix(sentence(strings.ReplaceAll(name, "_", " ")), ".")
}

// withParams returns path with the query of from, without its cursor. Pairs are names and values to set in that query.
// An empty value removes its name.
func withParams(path string, from *url.URL, pairs ...string) string {
	query := from.Query()
	query.Del("cursor")
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(name string, _ []string) bool { return query.Get(name) == "" })
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// tone returns the class that colours one of our own words.
func tone(word string) string {
	switch word {
	case "delivered", "active", "healthy", "final", "resolved", "paid", "working":
		return "good"
	case "pending", "open", "elsewhere", "confirming":
		return "busy"
	case "paused", "stuck", "stale", "warning", "expired", "attention", "unconfigured", "in review", "underpaid", "short":
		return "warn"
	case "dead", "quarantined", "critical", "failing", "unusable", "disabled", "suspect",
		"failed", "disputed", "reversed", "conflict":
		return "bad"
	}
	return "plain"
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(int64(n)) + " " + many
}
