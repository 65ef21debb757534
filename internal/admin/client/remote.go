package client

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
)

// This file reaches a gateway over the network, and explains what answers in its place.

// ParseServer reads the URL of an admin address. It may have a reverse proxy's path prefix. No error repeats the text,
// which may hold a credential.
func ParseServer(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("must be a URL such as https://postern.example or http://127.0.0.1:8081")
	case u.User != nil:
		return nil, errors.New("must not hold a user or a password; give the admin token in POSTERN_TOKEN")
	case u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("must not have a query or a fragment; give only the admin address")
	}
	prefix := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/")+"/", api.Prefix)
	return url.Parse(u.Scheme + "://" + u.Host + strings.TrimSuffix(prefix, "/"))
}

// base is what comes before [api.Prefix].
func (c Client) base() string {
	if c.Server != nil {
		return c.Server.String()
	}
	if c.Pinned != nil {
		return "https://" + c.Address
	}
	return "http://" + c.Address
}

// name is the gateway's name in errors.
func (c Client) name() string { return strings.TrimPrefix(c.base(), "http://") }

const connectTimeout = 15 * time.Second

// transport follows no redirect, so the token goes nowhere else. It uses a proxy only as a tunnel for TLS.
func (c Client) transport(silenceLimit time.Duration) *http.Transport {
	t := &http.Transport{
		DisableKeepAlives: true, DialContext: dialWith(silenceLimit),
		TLSClientConfig: &tls.Config{RootCAs: c.Roots}, TLSHandshakeTimeout: connectTimeout,
	}
	if c.Server != nil && c.Server.Scheme == "https" {
		t.Proxy = http.ProxyFromEnvironment
	}
	if c.Pinned != nil {
		t.TLSClientConfig.InsecureSkipVerify, t.TLSClientConfig.VerifyConnection = true, c.checkPinned
	}
	return t
}

var errOtherCertificate = errors.New("it shows another certificate than admin_tls.cert_file has, so the token was not sent; " +
	"if the file has just changed, try again, and see the gateway's log for a failed reload")

func (c Client) checkPinned(state tls.ConnectionState) error {
	if !state.PeerCertificates[0].Equal(c.Pinned) {
		return errOtherCertificate
	}
	return nil
}

// unreachable explains a request that got no answer.
func (c Client) unreachable(err error) error {
	if silent, ok := errors.AsType[silence](err); ok {
		return fmt.Errorf("%s: %w", c.name(), silent)
	}
	switch {
	case errors.Is(err, errOtherCertificate):
		return fmt.Errorf("admin_listen %s answers, but %w", c.Address, errOtherCertificate)
	case c.Server == nil && errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("admin_listen %s does not speak HTTPS; turning admin_tls on needs a restart", c.Address)
	case c.Server == nil:
		return fmt.Errorf("no gateway answers on admin_listen %s; is it running? (%w)", c.Address, err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("the certificate of %s is not trusted; if your own CA has issued it, "+
			"name that CA with --ca-file or POSTERN_CA_FILE (%w)", c.Server, err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("the certificate of %s is not valid for this call (%w)", c.Server, err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("%s does not speak HTTPS; use http://, or set admin_tls, or use an HTTPS proxy", c.Server.Host)
	}
	return fmt.Errorf("no gateway answers at %s; check the URL, and that the gateway is running (%w)", c.Server, err)
}

// isFromAPI reports whether an answer is a success. A proxy's sign-in page must not be saved as an export or a backup.
func isFromAPI(response *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode == http.StatusOK && mediaType != "text/html" && mediaType != "text/plain"
}

// failure returns the gateway's [*api.Problem], or else says what has answered.
func (c Client) failure(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // What has arrived is enough to explain.
	problem := new(api.Problem)
	// Other servers' errors may have a detail too, but seldom the status.
	if json.Unmarshal(body, problem) == nil && problem.Detail != "" && (c.Local != nil || problem.Status == response.StatusCode) {
		return problem
	}
	status, text := response.StatusCode, strings.ToLower(string(body))
	var hint string
	switch location, err := response.Location(); {
	case text == "no such source":
		return fmt.Errorf("%s is a gateway's public address, which only takes callbacks; "+
			"use its admin address (admin_listen, on port 8081 by default)", c.name())
	case c.Server == nil && status == http.StatusBadRequest && strings.Contains(text, "https"):
		hint = "; it speaks HTTPS, but the configuration has no admin_tls"
	case c.Server == nil:
	case status/100 == 3 && err == nil:
		hint = fmt.Sprintf("; it redirects to %s://%s%s, and the token is not sent there; check the URL and its path",
			location.Scheme, location.Host, location.EscapedPath())
	case status == http.StatusBadRequest && strings.Contains(text, "https"):
		hint = "; it speaks HTTPS, so use https://"
	case status == http.StatusBadGateway, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		hint = "; a proxy may be unable to reach the gateway, or may have stopped waiting for it"
	default:
		hint = "; check the URL and its path, and that a proxy passes " + api.Prefix + " to the admin address"
	}
	return fmt.Errorf("%s answered %d, and not as Postern's admin API does%s", c.name(), status, hint)
}
