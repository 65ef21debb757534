package console

import (
	"fmt"
	"html/template"
	"io"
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
	"github.com/postern/postern/internal/safetext"
)

// A frame is a page's content with what every page shows around it.
type frame[T any] struct {
	Title, Section string
	Caller         access.Caller
	Notice         notice
	Alerts         int
	// Here is the page's own address.
	Here *url.URL
	Page T
}

func frameFor[T any](v *visit, title, section string, content T) frame[T] {
	f := frame[T]{Title: title, Section: section, Caller: v.caller, Notice: v.takeNotice(), Here: v.r.URL, Page: content}
	if v.caller.Name != "" {
		firing, _ := get[api.Alerts](v, "alerts", url.Values{"limit": {"99"}}) // The page is worth showing without the count.
		f.Alerts = len(firing.Alerts)
	}
	return f
}

// parsePage puts the work off until the page is first shown. A fault in a
// template is a bug, which the tests of every page would meet.
func parsePage(name string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return template.Must(template.New("frame.html").Funcs(template.FuncMap{
			"ago": ago, "utc": utc, "comma": humanize.Comma, "size": func(n int) string { return humanize.IBytes(uint64(n)) },
			"plural": plural, "sentence": sentence, "tone": tone, "words": words, "list": list,
			"link": withParams, "offset": offset, "alertLink": alertLink, "meaning": meaning, "format": formatPayload, "line": safetext.Line,
		}).ParseFS(files, "pages/frame.html", "pages/parts.html", "pages/"+name+".html"))
	})
}

func render[T any](w http.ResponseWriter, status int, t func() *template.Template, f frame[T]) {
	var html strings.Builder
	if err := t().Execute(&html, f); err != nil {
		http.Error(w, "the page could not be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)) // A count may have been long.
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	// The template escapes markup. This writes out what is invisible or turns text around.
	_, _ = io.WriteString(w, safetext.Block(html.String()))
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

// sentence makes one of an error's text.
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

func list(items ...string) []string { return items }

// withParams returns a path with another address's query, less its cursor, and
// with pairs of names and values set in it. An empty value takes its name out.
func withParams(path string, from *url.URL, pairs ...string) string {
	query := from.Query()
	query.Del("cursor")
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// tone returns the class that colours one of our own words.
func tone(word string) string {
	switch word {
	case "delivered", "active", "healthy", "final", "resolved":
		return "good"
	case "pending", "open", "elsewhere":
		return "busy"
	case "paused", "stuck", "stale", "warning", "expired", "attention", "unconfigured":
		return "warn"
	case "dead", "quarantined", "critical", "failing", "unusable", "disabled", "suspect":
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
