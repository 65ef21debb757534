package postern

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/postern/postern/internal/signing"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

// An HTTPApp is a destination that gets each event as a POST, signed in the Standard Webhooks format, exactly as from
// the binary. Only a 2xx answer is a success, and no redirect is followed.
type HTTPApp struct {
	URL string
	// Secrets holds one secret, or two while it is being rotated. Each is "whsec_" followed by base64.
	Secrets []keyring.Secret
	// InsecureUnsigned allows Secrets to be empty. The app then cannot tell a delivery from a forgery.
	InsecureUnsigned bool
	// CloudEvents wraps each event in CloudEvents 1.0. It cannot be used together with the destination's Payments.
	CloudEvents bool

	// Headers are added to each request. They cannot replace the gateway's own.
	Headers map[string]keyring.Secret
	// Transport, unless it is nil, sends the requests. Set it for a private authority, a client certificate or OAuth 2.
	// It must return soon after a request's context ends, and must follow no redirect. Its errors are recorded.
	Transport http.RoundTripper
}

// apply adds the app's settings to a destination.
func (h *HTTPApp) apply(to *spec.Destination) error {
	u := spec.ParseHTTPURL(strings.TrimSpace(h.URL))
	switch {
	case u == nil:
		return errors.New("HTTP.URL must start with http:// or https://")
	case len(h.Secrets) == 0 && !h.InsecureUnsigned:
		return fmt.Errorf("HTTP.Secrets is empty, so the app could not check a request; %s, or set InsecureUnsigned", signing.Advice)
	case len(h.Secrets) > 2:
		return errors.New("HTTP.Secrets must hold one secret, or two while it is being rotated")
	case h.CloudEvents && to.Payments:
		return errors.New("set only one of HTTP.CloudEvents and Payments")
	}
	to.URL, to.CloudEvents, to.Auth.Transport = u.String(), h.CloudEvents, h.Transport
	for i, secret := range h.Secrets {
		key, err := signing.ParseKey(strings.TrimSpace(secret.Reveal()))
		if err != nil {
			return fmt.Errorf("HTTP.Secrets[%d] %w", i, err)
		}
		to.SigningKeys = append(to.SigningKeys, key)
	}
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		value := keyring.NewSecret(strings.TrimSpace(h.Headers[name].Reveal()))
		to.Auth.Headers = append(to.Auth.Headers, spec.Header{Name: name, Value: value})
	}
	return nil
}
