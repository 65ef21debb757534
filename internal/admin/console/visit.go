package console

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/client"
)

// A visit is one request of someone who has signed in.
type visit struct {
	w      http.ResponseWriter
	r      *http.Request
	caller access.Caller
	client client.Client
}

// params returns those of the named fields that the address or the form fills in.
func (v *visit) params(names ...string) url.Values {
	values := url.Values{}
	for _, name := range names {
		if value := strings.TrimSpace(v.r.FormValue(name)); value != "" {
			values.Set(name, value)
		}
	}
	return values
}

// searchParams is params for a search that must not keep a page waiting. The
// page's script goes on with it, in longer strides.
func (v *visit) searchParams(names ...string) url.Values {
	values := v.params(append(names, "cursor")...)
	if values.Set("within", "80ms"); v.r.Header.Get("Postern-Continues") != "" {
		values.Set("within", "500ms")
	}
	return values
}

func get[T any](v *visit, path string, params url.Values) (T, error) {
	return client.Call[T](v.r.Context(), v.client, http.MethodGet, path, params, nil)
}

func post[T any](v *visit, path string, params url.Values) (T, error) {
	return client.Call[T](v.r.Context(), v.client, http.MethodPost, path, params, nil)
}

// segment returns a part of the request's path, for a path of the API's.
func (v *visit) segment(name string) string { return url.PathEscape(v.r.PathValue(name)) }

// page returns what serves a template with a function's result.
func page[T any](name, title, section string, read func(*visit) (T, error)) func(*visit) error {
	t := parsePage(name)
	return func(v *visit) error {
		content, err := read(v)
		if err == nil {
			render(v.w, http.StatusOK, t, frameFor(v, title, section, content))
		}
		return err
	}
}

// A notice is the result of an action, which the next page shows once.
type notice struct {
	Text   string
	Failed bool
}

// action returns what carries out a form, and goes back to the page that it names.
func action(act func(*visit) (done string, err error)) func(*visit) error {
	return func(v *visit) error {
		text, err := act(v)
		mark := "+"
		if err != nil {
			mark, text = "-", sentence(err.Error())
		}
		http.SetCookie(v.w, cookie(v.r, "notice", base64.RawURLEncoding.EncodeToString([]byte(mark+text[:min(len(text), 1500)])), time.Minute))
		_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(time.Minute)) // The action may have been long.
		goTo(v.w, v.r.PostFormValue("back"))
		return nil
	}
}

func (v *visit) takeNotice() notice {
	text, _ := base64.RawURLEncoding.DecodeString(readCookie(v.r, "notice"))
	if len(text) == 0 {
		return notice{}
	}
	http.SetCookie(v.w, cookie(v.r, "notice", "", -time.Second))
	return notice{string(text[1:]), text[0] == '-'}
}

var problemTemplate = parsePage("problem")

func (c *console) fail(v *visit, err error) {
	p := c.server.ProblemOf(err)
	render(v.w, p.Status, problemTemplate, frameFor(v, p.Title, "", p))
}
