package lookup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// A Call is the method, the path and the parameters of a request.
type Call struct {
	method string
	path   template
	query  []pair
	// contentType is empty if there is no body.
	contentType string
	body        []pair
}

const (
	typeJSON = "application/json"
	typeForm = "application/x-www-form-urlencoded"
)

func callFields() []string { return []string{"get", "post", "query", "json", "form"} }

func (a *API) readCall(o yamlread.Object, places ...string) Call {
	c := Call{method: http.MethodGet, query: a.readPairs(o.Get("query"), places...)}
	path := o.Get("get")
	if post := o.Get("post"); post.Present() == path.Present() {
		o.Errorf("needs either get or post, with the request's path")
		return c
	} else if post.Present() {
		c.method, path = http.MethodPost, post
	}
	c.path = a.readTemplate(path, places...)
	if !strings.HasPrefix(c.Path(), "/") || strings.ContainsAny(placeholder.ReplaceAllString(c.Path(), ""), "?# ") {
		path.Errorf("must be a path that starts with /; write its parameters under query")
	}
	switch asJSON, asForm := o.Get("json"), o.Get("form"); {
	case asJSON.Present() && asForm.Present():
		asForm.Errorf("cannot be used together with json; keep one")
	case asJSON.Present():
		c.contentType, c.body = typeJSON, a.readPairs(asJSON, places...)
	case asForm.Present():
		c.contentType, c.body = typeForm, a.readPairs(asForm, places...)
	}
	return c
}

// Path returns the path as it is described, with its placeholders. So it holds no secret.
func (c *Call) Path() string { return string(c.path) }

// String returns the method and [Call.Path].
func (c *Call) String() string { return c.method + " " + c.Path() }

// Access is where and as whom a source asks.
type Access struct {
	URL         *url.URL
	Key, Secret keyring.Secret
	// Account is the source's, unless the payment has one of its own.
	Account string
}

// Arguments are the values of one request.
type Arguments struct {
	values values
	// query holds the parameters that the API has named for its next page.
	query url.Values
}

// About returns the arguments of a request about one object.
func About(id string) Arguments { return Arguments{values: values{placeID: id}} }

// ErrNoAccount means that a request needs an account, and has none that can be used.
var ErrNoAccount = errors.New("the request needs the provider's name of your account or store; set account on the source")

// NewRequest builds and signs a request. Send it at once, because a signature may cover the time.
func (a *API) NewRequest(ctx context.Context, c *Call, access Access, args Arguments) (*http.Request, error) {
	all := values{placeKey: access.Key.Reveal(), placeSecret: access.Secret.Reveal(), placeAccount: access.Account}
	maps.Copy(all, args.values)
	path, whole := c.path.fill(all, url.PathEscape)
	if !whole || access.Account != "" && !IsAccount(access.Account) {
		return nil, ErrNoAccount
	}
	m := &message{header: http.Header{}, contentType: c.contentType, fields: fillPairs(c.body, all)}
	for name, value := range fillPairs(a.headers, all) {
		m.header.Set(name, value)
	}
	if a.signer != nil {
		a.signer.sign(m, all[a.signer.key])
	}
	target := access.URL.String() + path
	query := formOf(fillPairs(slices.Concat(a.query, c.query), all))
	maps.Copy(query, args.query)
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	r, err := http.NewRequestWithContext(ctx, c.method, target, bytes.NewReader(m.body()))
	if err != nil {
		return nil, errors.New("the request's URL is not valid") // The URL may hold a key.
	}
	r.Header = m.header
	r.Header.Set("Accept", typeJSON)
	r.Header.Set("User-Agent", "Postern")
	if c.contentType != "" {
		r.Header.Set("Content-Type", c.contentType)
	}
	if a.basic != "" {
		login, _ := a.basic.fill(all, asIs)
		user, password, _ := strings.Cut(login, ":")
		r.SetBasicAuth(user, password)
	}
	return r, nil
}

// A message is the part of a request that a signer reads and changes.
type message struct {
	header      http.Header
	contentType string
	fields      map[string]string
}

// body gives the same bytes each time, because both encoders sort the fields.
func (m *message) body() []byte {
	switch m.contentType {
	case typeJSON:
		text, _ := json.Marshal(m.fields) //nolint:errchkjson // Strings always encode.
		return text
	case typeForm:
		return []byte(formOf(m.fields).Encode())
	}
	return nil
}

func formOf(fields map[string]string) url.Values {
	form := url.Values{}
	for name, value := range fields {
		form.Set(name, value)
	}
	return form
}
