package lookup

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme/money"
	"github.com/postern/postern/internal/yamlread"
)

// A List is the request that lists the payments since some time, a page at a time.
type List struct {
	Call
	items money.Text
	// An answer has either the next page's cursor, or its URL under next. With neither, pages are counted until one is
	// empty or has the number at lastPage.
	cursor, next, lastPage money.Text
	more                   money.Condition
}

func (a *API) readList(v yamlread.Value) *List {
	o := v.Object(append(callFields(), "items", "cursor", "next", "last_page", "more")...)
	l := &List{
		Call:   a.readCall(o, placeCursor, placePage, placeOffset, placeSinceUnix, placeSinceRFC3339, placeSinceDateTime),
		items:  money.ReadText(o.Require("items", `say where the payments are, such as "data[]"`)),
		cursor: money.ReadText(o.Get("cursor")), next: money.ReadText(o.Get("next")),
		lastPage: money.ReadText(o.Get("last_page")), more: money.ReadCondition(o.Get("more")),
	}
	if !l.items.IsSet() && !o.Failed() {
		o.Get("items").Errorf(`is empty; say where the payments are, such as "data[]"`)
	}
	counts := a.uses[placePage] || a.uses[placeOffset]
	if l.cursor.IsSet() != a.uses[placeCursor] || l.cursor.IsSet() && l.next.IsSet() || !l.isLinked() && !counts {
		o.Errorf("needs one way to the next page: cursor together with {cursor}, or next, or else {page} or {offset}")
	}
	return l
}

// isLinked reports whether each answer says how to ask for the next page.
func (l *List) isLinked() bool { return l.cursor.IsSet() || l.next.IsSet() }

// A Position says which page of a list comes next. The zero Position is the first page.
type Position struct {
	Cursor string `json:"c,omitempty"`
	// Query holds the parameters of the URL that the page before has named.
	Query string `json:"q,omitempty"`
	Pages int    `json:"p,omitempty"`
	Items int    `json:"i,omitempty"`
	// Digest is that of the page before.
	Digest [8]byte `json:"d"`
}

// ParsePosition reads what [Position.String] has written. The empty text is the first page.
func ParsePosition(text string) (p Position, err error) {
	if text == "" {
		return p, nil
	}
	plain, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(plain, &p) != nil {
		return p, errors.New("is not the value that an earlier page has given")
	}
	return p, nil
}

func (p Position) String() string {
	plain, _ := json.Marshal(p) //nolint:errchkjson // These fields always encode.
	return base64.RawURLEncoding.EncodeToString(plain)
}

// Arguments returns the arguments of the request for this page.
func (p Position) Arguments(since time.Time) Arguments {
	since = since.UTC()
	query, _ := url.ParseQuery(p.Query) // Page has encoded it.
	return Arguments{query: query, values: values{
		placeCursor: p.Cursor, placePage: strconv.Itoa(p.Pages + 1), placeOffset: strconv.Itoa(p.Items),
		placeSinceUnix:    strconv.FormatInt(since.Unix(), 10),
		placeSinceRFC3339: since.Format(time.RFC3339), placeSinceDateTime: since.Format(time.DateTime),
	}}
}

// A Page is one answer to a [List].
type Page struct {
	Findings []payment.Finding
	// Next is nil after the last page.
	Next *Position
}

// Page reads the answer to the request for a position.
func (a *API) Page(at Position, body []byte) (page Page, err error) {
	d := money.JSON(body)
	items, ok := a.List.items.Objects(d)
	if !ok {
		return page, errors.New("the answer is not a list of payments")
	}
	h := sha256.New()
	for _, item := range items {
		h.Write(item)
		page.Findings = append(page.Findings, a.listed(Object{item}))
	}
	next := Position{
		Cursor: a.List.cursor.In(d), Query: a.nextQuery(d),
		Pages: at.Pages + 1, Items: at.Items + len(items), Digest: [8]byte(h.Sum(nil)),
	}
	lastPage, err := strconv.Atoi(a.List.lastPage.In(d))
	isLast := err == nil && next.Pages >= lastPage
	isLinked, link := a.List.isLinked(), next.Cursor+next.Query
	switch {
	case !a.List.more.Allows(d), isLast, !isLinked && len(items) == 0:
	case isLinked && link == "" && a.List.more.IsSet():
		return page, errors.New("the answer says that more pages follow, but not how to ask for them")
	case isLinked && link == "":
	case len(items) > 0 && next.Digest == at.Digest, isLinked && link == at.Cursor+at.Query:
		return page, errors.New("the API has sent the same page again, so its list would never end")
	default:
		page.Next = &next
	}
	return page, nil
}

// nextQuery returns the parameters of the next page's URL. Its host and path are ignored, so that an answer cannot send
// the credentials elsewhere. The parameters of every request are left out, because one may be a key.
func (a *API) nextQuery(d money.Document) string {
	next, err := url.Parse(a.List.next.In(d))
	if err != nil {
		return ""
	}
	query := next.Query()
	for _, p := range a.query {
		query.Del(p.name)
	}
	return query.Encode()
}

// listed reads an item of a list. If a lookup of its own would learn more, the item does not count as the API's answer.
func (a *API) listed(o Object) payment.Finding {
	f := a.Finding(o)
	for i, report := range f.Reports {
		if r := a.For(report.Kind, report.ID); r != nil && len(r.Additions(o)) > 0 {
			f.Reports[i].Answer = nil
		}
	}
	return f
}
