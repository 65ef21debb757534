// Package providerapi sends read-only requests to a provider's API, as package lookup describes them. It treats the API
// as an outside service: each request has a time limit, each answer a size limit, and no error holds a credential.
package providerapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme/lookup"
)

// The largest answer about one object, and the largest page of a list.
const (
	maxAnswer = 1 << 20
	maxPage   = 8 << 20
)

// A Client asks one source's API. It is safe for concurrent use.
type Client struct {
	API    *lookup.API
	Access lookup.Access
	// HTTP must follow no redirect, because that would send the credentials to any address.
	HTTP    *http.Client
	Timeout time.Duration

	token token
}

// A Pace waits until the rate limit allows one more request. It may be nil.
type Pace func(context.Context) error

// A Result is the API's answer about one object.
type Result struct {
	payment.Finding
	// Found is false if the API does not know the object.
	Found bool
	// Body is the answer as it came.
	Body []byte
}

// Ask asks about one object. Account replaces the source's, unless it is empty. The error is a [*Failure], unless it
// comes from pace.
func (c *Client) Ask(ctx context.Context, pace Pace, r *lookup.Request, id, account string) (Result, error) {
	result, err := c.ask(ctx, pace, r, id, account)
	if errors.Is(err, lookup.ErrUnknownPiece) || IsFailure(err, lookup.NotFound) {
		return Result{}, nil
	}
	return result, err
}

// ask is like Ask, but an object that is not found is an error.
func (c *Client) ask(ctx context.Context, pace Pace, r *lookup.Request, id, account string) (Result, error) {
	x := exchange{Client: c, pace: pace, access: c.Access, arguments: lookup.About(r.Sent(id)), limit: maxAnswer}
	x.access.Account = cmp.Or(account, x.access.Account)
	if !r.Takes(id) {
		return Result{}, x.failure(&r.Call, lookup.NotFound, "the id does not have the provider's form")
	}
	askedAt := time.Now()
	body, err := x.call(ctx, &r.Call)
	if err != nil {
		return Result{}, err
	}
	object, err := c.API.Object(r, id, body)
	if errors.Is(err, lookup.ErrOtherPayment) {
		return Result{}, x.failure(&r.Call, lookup.Unusable, err.Error())
	} else if err != nil {
		return Result{}, err
	}
	for _, more := range r.Additions(object) {
		added, err := x.add(ctx, more, more.ID(object, r.Sent(id)))
		switch {
		case err == nil:
			object = object.With(more, added)
		case !more.Optional || !IsFailure(err, lookup.Denied, lookup.Unusable):
			return Result{}, err
		}
	}
	finding := c.API.Finding(object)
	complete(&finding, account, askedAt)
	return Result{Finding: finding, Found: true, Body: body}, nil
}

// add returns the answer to a further request. If that finds nothing, the object itself has still been found.
func (x *exchange) add(ctx context.Context, more *lookup.Addition, id string) ([]byte, error) {
	x.arguments = lookup.About(id)
	body, err := x.call(ctx, &more.Call)
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Verdict == lookup.NotFound {
		failure.Verdict = lookup.Unusable
	}
	if err != nil {
		return nil, err
	}
	if err := more.Check(id, body); err != nil {
		return nil, x.failure(&more.Call, lookup.Unusable, err.Error())
	}
	return body, nil
}

// complete adds to a finding where and when it was made. Later questions must go to the same account. A part of a
// payment counts like a callback, and only a time can tell that a dispute was won after it was opened.
func complete(f *payment.Finding, account string, askedAt time.Time) {
	for i := range f.Reports {
		r := &f.Reports[i]
		r.Account = cmp.Or(r.Account, account)
		if r.Answer == nil && r.At == 0 {
			r.At = askedAt.UnixMilli()
		}
	}
	if f.Follow != nil {
		f.Follow.Account = cmp.Or(f.Follow.Account, account)
	}
}

// List fetches one page of the payments since a time. The API must have a list. The error is as for [Client.Ask].
func (c *Client) List(ctx context.Context, pace Pace, since time.Time, at lookup.Position) (lookup.Page, error) {
	x := exchange{Client: c, pace: pace, access: c.Access, arguments: at.Arguments(since), limit: maxPage, lists: true}
	body, err := x.call(ctx, &c.API.List.Call)
	if err != nil {
		return lookup.Page{}, err
	}
	page, err := c.API.Page(at, body)
	if err != nil {
		return lookup.Page{}, x.failure(&c.API.List.Call, lookup.Unusable, err.Error())
	}
	return page, nil
}

// Check tries the credentials. It asks about a payment that does not exist, which needs no more rights than a lookup.
func (c *Client) Check(ctx context.Context) error {
	i := slices.IndexFunc(c.API.Requests, func(r *lookup.Request) bool { return r.Kind == payment.KindPayment })
	if i < 0 {
		return errors.New("the API has no request for a payment")
	}
	r, account := c.API.Requests[i], c.Access.Account
	if account == "" && c.API.Needs("account") {
		account = "0" // Callbacks will name the real one.
	}
	_, err := c.ask(ctx, nil, r, r.Example, account)
	failure, ok := errors.AsType[*Failure](err)
	switch {
	case !ok:
		return nil
	case failure.Verdict != lookup.NotFound:
		return err
	case failure.Status == http.StatusNotFound && failure.isPage:
		return notTheAPI(&r.Call)
	case c.API.List == nil || account != c.Access.Account:
		return nil
	case failure.Status != http.StatusNotFound && failure.Status != http.StatusForbidden:
		return nil
	}
	// A wrong URL gives the same answer, or a key that lacks the permission. A list always exists, so it tells them apart.
	_, err = c.List(ctx, nil, time.Now(), lookup.Position{})
	listing, ok := errors.AsType[*Failure](err)
	switch {
	case ok && listing.Status == http.StatusNotFound:
		return notTheAPI(&c.API.List.Call)
	case ok && listing.Verdict == lookup.Denied && failure.Status == http.StatusForbidden:
		return err
	}
	return nil
}

func notTheAPI(call *lookup.Call) *Failure {
	text := fmt.Sprintf("%s: answered 404, and not as the provider's API does; check lookup.url", call)
	return &Failure{Verdict: lookup.Unusable, Status: http.StatusNotFound, text: text}
}

// An exchange holds what the requests about one object have in common.
type exchange struct {
	*Client
	pace      Pace
	access    lookup.Access
	arguments lookup.Arguments
	limit     int64
	lists     bool
	// bearer is the OAuth 2 token in use, and login the encoded name and password. Both may be empty.
	bearer, login string
}

// call returns the body of an answer that has found something.
func (x *exchange) call(ctx context.Context, call *lookup.Call) ([]byte, error) {
	if x.API.TokenPath == "" {
		return x.send(ctx, call)
	}
	for {
		fresh, err := x.authorise(ctx)
		if err != nil {
			return nil, err
		}
		body, err := x.send(ctx, call)
		if fresh || !IsFailure(err, lookup.Denied) {
			return body, err
		}
		x.token.forget(x.bearer) // A provider may end a token early.
	}
}

func (x *exchange) wait(ctx context.Context) error {
	if x.pace == nil {
		return nil
	}
	return x.pace(ctx)
}

func (x *exchange) send(ctx context.Context, call *lookup.Call) ([]byte, error) {
	if err := x.wait(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, x.Timeout)
	defer cancel()
	request, err := x.API.NewRequest(ctx, call, x.access, x.arguments)
	if err != nil {
		return nil, x.failure(call, lookup.Unusable, err.Error())
	}
	if x.bearer != "" {
		request.Header.Set("Authorization", "Bearer "+x.bearer)
	}
	_, x.login, _ = strings.Cut(request.Header.Get("Authorization"), "Basic ")
	response, err := x.HTTP.Do(request)
	if err != nil {
		return nil, x.failure(call, lookup.Down, x.describe(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, x.limit+1))
	if err != nil {
		return nil, x.failure(call, lookup.Down, x.describe(err))
	}
	if int64(len(body)) > x.limit {
		return nil, x.failure(call, lookup.Unusable, fmt.Sprintf("the answer is larger than %d MiB", x.limit>>20))
	}
	verdict := x.API.Judge(response.StatusCode, body)
	if verdict == lookup.Found {
		return body, nil
	}
	if verdict == lookup.NotFound && x.lists {
		// A list always exists, so this answer means something else.
		verdict = lookup.Unusable
		if response.StatusCode == http.StatusForbidden {
			verdict = lookup.Denied
		}
	}
	failure := x.failure(call, verdict, x.explain(verdict, response.StatusCode, body))
	failure.Status, failure.RetryAfter = response.StatusCode, httpclient.RetryAfter(response.Header)
	failure.isPage = len(body) > 0 && !json.Valid(body)
	return nil, failure
}

func (x *exchange) describe(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("the API gave no answer within %s", x.Timeout)
	}
	return httpclient.WithoutURL(err).Error()
}
