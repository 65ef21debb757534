package posterntest

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"time"

	"github.com/postern/postern"
	"github.com/postern/postern/internal/scenario"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/yamlread"
)

// A source has what is needed to act as its provider.
type source struct {
	postern.Source
	scheme *scheme.Scheme
	expect []scheme.Expectation
}

func (g *Gateway) source(name string) (_ *source, err error) {
	i := slices.IndexFunc(g.sources, func(s postern.Source) bool { return s.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("posterntest: sign for %q: no such source", name)
	}
	s := &source{Source: g.sources[i]}
	if s.scheme, err = scheme.Settings(s.Verify).LoadScheme(); err != nil {
		return nil, err
	}
	if s.Fields != "" {
		// The gateway has started, so these are valid.
		_, top, err := yamlread.Parse("Fields", []byte(s.Fields), nil)
		if err != nil {
			return nil, err
		}
		s.scheme.ReadFields(top.Object(scheme.FieldNames()...))
	}
	for field, values := range s.Verify.Expect {
		expectation, err := s.scheme.Expect(field, values)
		if err != nil {
			return nil, err
		}
		s.expect = append(s.expect, expectation)
	}
	return s, nil
}

func (s *source) sign(ctx context.Context, c scenario.Callback) (*http.Request, error) {
	// Signing does not check Expect, so it is not needed here.
	policy := scheme.Policy{PublicURL: s.Verify.PublicURL, Account: s.Verify.Account, InsecureAnyAccount: true}
	signer, err := scheme.NewVerifier(s.scheme, s.Verify.Keys, policy)
	if err != nil {
		return nil, err
	}
	url := "https://postern.test/hooks/" + s.Name
	r := c.Request(time.Now())
	r.Method, r.URL = http.MethodPost, url
	r.GuessContentType()
	r, err = signer.Sign(r, "")
	if err != nil {
		return nil, err
	}
	request := httptest.NewRequestWithContext(ctx, r.Method, r.Target(url), bytes.NewReader(r.Body))
	request.Header, request.RequestURI = r.Header, request.URL.RequestURI()
	if len(s.AllowIPs) > 0 {
		request.RemoteAddr = netip.AddrPortFrom(s.AllowIPs[0].Addr(), 1).String()
	}
	return request, nil
}
