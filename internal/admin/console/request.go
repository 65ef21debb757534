package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/client"
)

// A request is one request from someone who has signed in.
type request struct {
	w      http.ResponseWriter
	r      *http.Request
	caller access.Caller
	client client.Client
	// submissions keeps an action from being carried out twice.
	submissions Submissions
}

type handler func(*request) error

// params returns the named fields that have a value in the URL or the form.
func (req *request) params(names ...string) url.Values {
	values := url.Values{}
	for _, name := range names {
		if value := strings.TrimSpace(req.r.FormValue(name)); value != "" {
			values.Set(name, value)
		}
	}
	return values
}

// limitedTo returns a copy of the request whose calls of the API fail after that time.
func (req *request) limitedTo(limit time.Duration) (*request, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(req.r.Context(), limit)
	limited := *req
	limited.r = req.r.WithContext(ctx)
	return &limited, cancel
}

// isForPart reports whether the page's script is asking. It takes one part of the answer, and ignores the rest.
func (req *request) isForPart() bool { return req.r.Header.Get("Postern-Part") != "" }

func get[T any](req *request, path string, params url.Values) (T, error) {
	return client.Call[T](req.r.Context(), req.client, http.MethodGet, path, params, nil)
}

func post[T any](req *request, path string, params url.Values) (T, error) {
	return client.Call[T](req.r.Context(), req.client, http.MethodPost, path, params, nil)
}

// segment returns a part of the request's path, escaped for use in a path of the API.
func (req *request) segment(name string) string { return url.PathEscape(req.r.PathValue(name)) }

// fetch returns a function that reads one path of the API, and passes on {id} and the named parameters.
func fetch[T any](path string, names ...string) func(*request) (T, error) {
	return func(req *request) (T, error) {
		return get[T](req, strings.Replace(path, "{id}", req.segment("id"), 1), req.params(names...))
	}
}

// page makes a handler that renders a template with the result of read. If a filter of the page is refused, its form is
// shown again with the error. The template then gets what read has returned, and marks its results with data-results.
func page[T any](name, title string, read func(*request) (T, error)) handler {
	t := parsePage(name)
	return func(req *request) error {
		content, err := read(req)
		refusal := noticeOf("", err)
		if err != nil && !refusal.IsInput {
			return err
		}
		section, _, _ := strings.Cut(strings.TrimPrefix(req.r.URL.Path, "/"), "/")
		f := frameFor(req, title, cmp.Or(section, "overview"), content)
		if err == nil {
			render(req.w, http.StatusOK, t, f)
			return nil
		}
		f.Notice = refusal
		f.Notice.Form = &filledForm{Values: req.r.URL.Query()}
		text, hasForm, failure := execute(t, f)
		if failure != nil || !hasForm {
			return err
		}
		send(req.w, http.StatusBadRequest, text)
		return nil
	}
}

func (c *console) fail(req *request, err error) {
	p := c.server.ProblemOf(err)
	render(req.w, p.Status, problemTemplate, frameFor(req, p.Title, "", p))
}

// noSuchPage does not lead to the sign-in, because a probe with a wrong path would take that redirect for health.
func (c *console) noSuchPage(w http.ResponseWriter, r *http.Request) {
	req, _ := c.newRequest(w, r) // Without a session, the page has no navigation.
	c.fail(req, problem(http.StatusNotFound, "the console has no page at this address"))
}

// newRequest returns a request even with an error. Its caller then has no name.
func (c *console) newRequest(w http.ResponseWriter, r *http.Request) (*request, error) {
	caller, err := c.gate.Resume(r, readCookie(r, sessionCookie))
	req := &request{w: w, r: r, caller: caller, submissions: c.submissions}
	req.client.Local = func(w http.ResponseWriter, r *http.Request) { c.server.ServeAs(caller, w, r) }
	return req, err
}
