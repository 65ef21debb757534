package console

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
)

// The tones of a notice. They are classes of the style sheet.
const toneGood, toneWarn, toneBad = "good", "warn", "bad"

// A notice is the result of an action, which the next page shows once.
type notice struct {
	Tone string `json:"tone"`
	Text string `json:"text"`
	// IsInput is set if the operator's input was refused. Field names the field at fault, if that is known.
	IsInput bool   `json:"is_input,omitempty"`
	Field   string `json:"field,omitempty"`
	// Form is nil unless a form is to be filled in again.
	Form *filledForm `json:"form,omitempty"`
}

// A filledForm is a form as it was sent.
type filledForm struct {
	// Action is the address that a POST went to. It is empty for a filter, which is sent to its own page.
	Action string     `json:"action"`
	Values url.Values `json:"values"`
}

func problem(status int, detail string) error { return &api.Problem{Status: status, Detail: detail} }

func noticeOf(done string, err error) notice {
	if err == nil {
		return notice{Tone: toneGood, Text: done}
	}
	n := notice{Tone: toneBad, Text: sentence(err.Error())}
	if errors.As(err, new(warning)) {
		n.Tone = toneWarn
	}
	if p, ok := errors.AsType[*api.Problem](err); ok {
		n.IsInput, n.Field = p.Status == http.StatusBadRequest || p.Param != "", p.Param
	}
	return n
}

// sentForm leaves out the secret, because the result goes into a cookie.
func sentForm(r *http.Request) *filledForm {
	values := maps.Clone(r.PostForm)
	maps.DeleteFunc(values, func(name string, _ []string) bool { return name == "secret" || isPlumbing(name) })
	return &filledForm{r.URL.RequestURI(), values}
}

// isPlumbing reports whether a field is one that any form may have, and that says nothing about the action.
func isPlumbing(name string) bool { return slices.Contains([]string{"back", "then", "once"}, name) }

const (
	noticeCookie = "notice"
	// A browser keeps a cookie of up to 4,096 bytes, and base64 adds a third.
	maxNoticeBytes = 2900
)

func setNotice(w http.ResponseWriter, r *http.Request, n notice, life time.Duration) {
	data := encodeNotice(n)
	for len(data) > maxNoticeBytes {
		if n.Form != nil {
			n.Form = nil
		} else {
			n.Text = strings.ToValidUTF8(n.Text[:len(n.Text)*3/4], "") + "…"
		}
		data = encodeNotice(n)
	}
	http.SetCookie(w, cookie(r, noticeCookie, base64.RawURLEncoding.EncodeToString(data), life))
}

func encodeNotice(n notice) []byte {
	data, _ := json.Marshal(n) //nolint:errchkjson // Strings always encode.
	return data
}

// readNotice returns the zero notice if there is none.
func readNotice(r *http.Request) (n notice) {
	data, _ := base64.RawURLEncoding.DecodeString(readCookie(r, noticeCookie))
	if json.Unmarshal(data, &n) != nil {
		return notice{}
	}
	return n
}

func (req *request) takeNotice() notice {
	n := readNotice(req.r)
	if n.Text != "" {
		http.SetCookie(req.w, cookie(req.r, noticeCookie, "", -time.Second))
	}
	return n
}
