// Package providermock plays providers' APIs on loopback. Each mock checks a request's method, path, parameters,
// authentication and signature as the provider describes them, and shares no code with the lookups that it tests.
//
// Start at [Start]. The collections that each mock serves are named in crypto.go, cards.go and unsigned.go.
package providermock

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The credentials that every mock accepts. The key has the form that Checkout.com's SDK needs.
const (
	Key     = "sk_mockmockmockmockmockmockkey"
	Secret  = "mock-secret-51d8e2"
	Account = "acct_mock"
)

// Forbidden is an object that the key has no permission to read.
const Forbidden = "forbidden"

// A Server is one provider's API. It is safe for concurrent use.
type Server struct {
	URL string

	t   testing.TB
	api api
	mux *http.ServeMux

	mu       sync.Mutex
	objects  map[string][]object
	requests []string
}

type object struct {
	id, json string
	created  time.Time
}

// An api is one provider's behaviour. Its routes are keyed by patterns of [http.ServeMux].
type api struct {
	authorised      func(*call) bool
	denied, missing answer
	routes          map[string]route
}

type route func(*call) answer

type answer struct {
	status int
	body   string
}

// A call is one request, with its body read.
type call struct {
	*http.Request
	body   []byte
	server *Server
}

func apis() map[string]api {
	all := cryptoAPIs()
	maps.Copy(all, cardAPIs())
	return all
}

// Providers lists the presets that have a mock.
func Providers() []string { return slices.Sorted(maps.Keys(apis())) }

// Start serves a preset's API until the test ends. A request that the provider would not understand fails the test.
func Start(t testing.TB, provider string) *Server {
	t.Helper()
	s := &Server{t: t, api: apis()[provider], mux: http.NewServeMux(), objects: map[string][]object{}}
	if s.api.routes == nil {
		s.api = unsignedAPIs()[provider]
	}
	if s.api.routes == nil {
		t.Fatalf("%s has no mock", provider)
	}
	for pattern, handle := range s.api.routes {
		s.mux.Handle(pattern, s.handler(handle))
	}
	s.mux.Handle("/", s.handler(func(c *call) answer { return c.wrong("an unknown method or path") }))
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.Method+" "+r.URL.EscapedPath())
	s.mux.ServeHTTP(w, r)
}

func (s *Server) handler(handle route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A body that is cut short fails its checks.
		c, a := &call{r, body, s}, s.api.denied
		if s.api.authorised(c) {
			a = handle(c)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(cmp.Or(a.status, http.StatusOK))
		_, _ = io.WriteString(w, a.body)
	}
}

// Put adds or replaces an object, which is given without the provider's envelope.
func (s *Server) Put(collection, id, json string) { s.PutAt(collection, id, json, time.Now()) }

// PutAt is like Put, and gives the time by which a list selects the object.
func (s *Server) PutAt(collection, id, json string, created time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	others := slices.DeleteFunc(s.objects[collection], func(o object) bool { return o.id == id })
	s.objects[collection] = append(others, object{id, json, created})
}

// Requests returns the method and the path of each request so far.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (c *call) wrong(what string) answer {
	c.server.t.Errorf("%s %s has %s", c.Method, c.URL, what)
	return answer{http.StatusTeapot, `{}`}
}

func (c *call) query(name string) string { return c.URL.Query().Get(name) }

// find answers with an object, which takes the place of $ in the envelope.
func (c *call) find(collection, id, envelope string, otherwise answer) answer {
	i := slices.IndexFunc(c.server.objects[collection], func(o object) bool { return o.id == id })
	switch {
	case id == "":
		return c.wrong("no id")
	case i < 0:
		return otherwise
	case c.server.objects[collection][i].json == Forbidden:
		return answer{http.StatusForbidden, `{}`}
	}
	return wrap(envelope, c.server.objects[collection][i].json)
}

func wrap(envelope, json string) answer { return answer{body: strings.Replace(envelope, "$", json, 1)} }

// one serves the object that the path names.
func one(collection, envelope string) route {
	return func(c *call) answer { return c.find(collection, c.PathValue("id"), envelope, c.server.api.missing) }
}

// related serves the JSON list that was put under the id in one of the parameters, or else an empty list.
func related(collection, envelope string, parameters ...string) route {
	return func(c *call) answer {
		id := ""
		for _, name := range parameters {
			id = cmp.Or(id, c.query(name))
		}
		return c.find(collection, id, envelope, wrap(envelope, "[]"))
	}
}

// with makes a route insist on one of the values of a parameter.
func with(parameter, value string, next route) route {
	return func(c *call) answer {
		// Some clients number the items of a list.
		if c.query(parameter) != value && c.query(strings.Replace(parameter, "[]", "[0]", 1)) != value {
			return c.wrong("no " + parameter + "=" + value)
		}
		return next(c)
	}
}

func header(name, value string) func(*call) bool {
	return func(c *call) bool { return c.Header.Get(name) == value }
}
