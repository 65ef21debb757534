package lookup

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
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
	// cursor says where an answer has the next page's cursor. Without one, pages are counted until one is empty.
	cursor money.Text
	more   money.Condition
}

func (a *API) readList(v yamlread.Value) *List {
	o := v.Object(append(callFields(), "items", "cursor", "more")...)
	l := &List{
		Call:   a.readCall(o, placeCursor, placePage, placeOffset, placeSinceUnix, placeSinceRFC3339, placeSinceDateTime),
		items:  money.ReadText(o.Require("items", `say where the payments are, such as "data[]"`)),
		cursor: money.ReadText(o.Get("cursor")), more: money.ReadCondition(o.Get("more")),
	}
	if !l.items.IsSet() && !o.Failed() {
		o.Get("items").Errorf(`is empty; say where the payments are, such as "data[]"`)
	}
	if l.cursor.IsSet() != a.uses[placeCursor] || !a.uses[placeCursor] && !a.uses[placePage] && !a.uses[placeOffset] {
		o.Errorf("needs a way to the next page: cursor together with {cursor}, or else {page} or {offset}")
	}
	return l
}

// A Position says which page of a list comes next. The zero Position is the first page.
type Position struct {
	Cursor string `json:"c,omitempty"`
	Pages  int    `json:"p,omitempty"`
	Items  int    `json:"i,omitempty"`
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
	return Arguments{values{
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
	next := Position{Cursor: a.List.cursor.In(d), Pages: at.Pages + 1, Items: at.Items + len(items), Digest: [8]byte(h.Sum(nil))}
	switch {
	case !a.List.more.Allows(d), !a.List.cursor.IsSet() && len(items) == 0:
	case a.List.cursor.IsSet() && next.Cursor == "" && a.List.more.IsSet():
		return page, errors.New("the answer says that more pages follow, but not how to ask for them")
	case a.List.cursor.IsSet() && next.Cursor == "":
	case len(items) > 0 && next.Digest == at.Digest, a.List.cursor.IsSet() && next.Cursor == at.Cursor:
		return page, errors.New("the API has sent the same page again, so its list would never end")
	default:
		page.Next = &next
	}
	return page, nil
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
