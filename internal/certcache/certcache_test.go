package certcache

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

const (
	folder     = "https://api.paypal.com/v1/notifications/certs/"
	signerName = "messageverificationcerts.paypal.com"
	webhookID  = "WEBHOOK1"
)

// An identity is a certificate with its private key.
type identity struct {
	*x509.Certificate
	key *rsa.PrivateKey
}

func (id identity) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.Raw}))
}

// RSA keys are slow to make, so all tests share these.
var testKeys = sync.OnceValue(func() (keys [3]*rsa.PrivateKey) {
	for i := range keys {
		keys[i], _ = rsa.GenerateKey(rand.Reader, 2048)
	}
	return keys
})

// issue makes a certificate that is valid for a day, starting at from. Without an issuer, it signs itself.
func issue(t testing.TB, issuer *identity, name string, key *rsa.PrivateKey, from time.Time) identity {
	t.Helper()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: from.Add(24 * time.Hour),
		IsCA: strings.HasSuffix(name, " CA"), BasicConstraintsValid: true,
	}
	if strings.HasPrefix(name, "api.") {
		template.DNSNames = []string{name}
	}
	if issuer == nil {
		issuer = &identity{template, key}
	}
	der := testenv.Must(x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key))(t)
	return identity{testenv.Must(x509.ParseCertificate(der))(t), key}
}

// A site is a source without keys, and a loopback server that stands in for PayPal.
type site struct {
	cache    *Cache
	verifier *scheme.Verifier
	signer   identity
	// chain is the signer's certificate with its intermediate one.
	chain   string
	issuer  identity
	fetches atomic.Int32
	handler atomic.Pointer[http.HandlerFunc]
}

func (s *site) serve(h http.HandlerFunc) { s.handler.Store(&h) }

func newSite(t *testing.T, keys ...keyring.Key) *site {
	t.Helper()
	since := time.Now().Add(-time.Hour)
	root := issue(t, nil, "Root CA", testKeys()[0], since)
	s := &site{issuer: issue(t, &root, "Intermediate CA", testKeys()[0], since)}
	s.signer = issue(t, &s.issuer, signerName, testKeys()[1], since)
	s.chain = s.signer.pem() + s.issuer.pem()
	s.serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, s.chain) })

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.fetches.Add(1)
		(*s.handler.Load())(w, r)
	}))
	host := issue(t, &root, "api.paypal.com", testKeys()[0], since)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{host.Raw}, PrivateKey: host.key}}}
	server.StartTLS()
	t.Cleanup(server.Close)

	roots := x509.NewCertPool()
	roots.AddCert(root.Certificate)
	// Whatever host a URL names, the connection goes to the loopback server.
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}
	preset := testenv.Must(scheme.Preset("paypal"))(t)
	s.cache = newCache(preset.CertificateNames(), transport, roots)
	s.verifier = testenv.Must(scheme.NewVerifier(preset, keys, scheme.Policy{Account: webhookID, Certificates: s.cache}))(t)
	return s
}

// receive signs a callback as PayPal documents it. It returns "verified", "rejected", or the error that causes a 503.
func (s *site) receive(t *testing.T, key *rsa.PrivateKey, urls ...string) string {
	t.Helper()
	const body, sent = `{"id":"WH-1"}`, "2026-01-01T00:00:00Z"
	digest := sha256.Sum256(fmt.Appendf(nil, "t1|%s|%s|%d", sent, webhookID, crc32.ChecksumIEEE([]byte(body))))
	signature := testenv.Must(rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:]))(t)
	header := testenv.Header("Paypal-Transmission-Id", "t1", "Paypal-Transmission-Time", sent, "Paypal-Auth-Algo", "none",
		"Paypal-Transmission-Sig", base64.StdEncoding.EncodeToString(signature))
	header["Paypal-Cert-Url"] = urls
	_, err := s.verifier.Verify(t.Context(), scheme.Request{Method: http.MethodPost, Header: header, Body: []byte(body), At: time.Now()})
	if _, rejected := errors.AsType[*scheme.Rejection](err); rejected {
		return "rejected"
	} else if err != nil {
		return err.Error()
	}
	return "verified"
}

func (s *site) want(t *testing.T, got, want string, fetches int32) {
	t.Helper()
	if !strings.Contains(got, want) || s.fetches.Load() != fetches {
		t.Errorf("got %q after %d fetches, want %q after %d", got, s.fetches.Load(), want, fetches)
	}
}

func TestCertificateIsFetchedOnce(t *testing.T) {
	s := newSite(t)
	var first sync.WaitGroup
	for range 2 * fetchBurst {
		first.Go(func() { s.want(t, s.receive(t, s.signer.key, folder+"CERT-1"), "verified", 1) })
	}
	first.Wait()
	s.want(t, s.receive(t, testKeys()[2], folder+"CERT-1"), "rejected", 1)

	next := issue(t, &s.issuer, signerName, testKeys()[2], s.signer.NotBefore)
	s.chain = next.pem() + s.issuer.pem()
	s.want(t, s.receive(t, next.key, folder+"CERT-2"), "verified", 2)
	s.want(t, s.receive(t, s.signer.key, folder+"CERT-1"), "verified", 2)

	s.cache.kept[0].expires = time.Now().Add(-time.Second)
	s.want(t, s.receive(t, s.signer.key, folder+"CERT-1"), "rejected", 3)
}

func TestPinnedCertificateIsAllThatCounts(t *testing.T) {
	pinned := issue(t, nil, "self-signed", testKeys()[2], time.Now())
	s := newSite(t, keyring.Key{ID: "v1", PublicKey: pinned.pem()})
	s.want(t, s.receive(t, pinned.key, "https://other.example/"), "verified", 0)
	s.want(t, s.receive(t, s.signer.key, folder+"CERT-1"), "rejected", 0)
}

func TestOtherURLsAreNotFetched(t *testing.T) {
	s := newSite(t)
	const path = "/v1/notifications/certs/CERT-1"
	for _, url := range []string{
		"", "http://api.paypal.com" + path, "https://api.paypal.com.other.example" + path, "https://www.paypal.com" + path,
		"https://api.paypal.com@other.example" + path, "https://api.paypal.com:8443" + path, "https://api.paypal.com/CERT-1",
		"https://other.example/" + folder + "CERT-1", folder, folder + "..", folder + "../CERT-1", folder + "%2e%2e%2fCERT-1",
		folder + "CERT-1?a=b", folder + "CERT-1#a", folder + `..\CERT-1`, folder + strings.Repeat("a", 200),
	} {
		s.want(t, s.receive(t, s.signer.key, url), "rejected", 0)
	}
	s.want(t, s.receive(t, s.signer.key), "rejected", 0)
	s.want(t, s.receive(t, s.signer.key, folder+"CERT-1", folder+"CERT-2"), "rejected", 0)
}

func TestBadCertificatesGiveNoVerdict(t *testing.T) {
	s := newSite(t)
	s.cache.limit.SetLimit(rate.Inf)
	key, since := s.signer.key, s.signer.NotBefore
	issued := func(name string, from time.Time) string {
		return issue(t, &s.issuer, name, key, from).pem() + s.issuer.pem()
	}
	for i, c := range []struct{ chain, want string }{
		{issue(t, nil, signerName, key, since).pem(), "unknown authority"},
		{s.signer.pem(), "unknown authority"},
		{issued(signerName, since.Add(-48*time.Hour)), "expired"},
		{issued(signerName, since.Add(2*time.Hour)), "not yet valid"},
		{issued("*.paypal.com", since), "not issued to"},
		{issued(signerName+".other.example", since), "not issued to"},
		{"<html>", "not PEM"},
		{s.chain + strings.Repeat(" ", maxBytes), "over 64 KiB"},
	} {
		s.chain = c.chain
		s.want(t, s.receive(t, key, folder+"CERT-1"), c.want, int32(i+1))
	}
}

// No text that a server sends can pass as a certificate, because nobody is trusted here.
func FuzzCheck(f *testing.F) {
	f.Add([]byte(issue(f, nil, signerName, testKeys()[0], time.Now()).pem()))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := check(text, []string{signerName}, x509.NewCertPool()); err == nil {
			t.Errorf("accepted %q", text)
		}
	})
}

func TestFailedFetchesGiveNoVerdict(t *testing.T) {
	s := newSite(t)
	genuine := *s.handler.Load()
	s.serve(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, folder+"CERT-2", http.StatusFound) })
	s.want(t, s.receive(t, s.signer.key, folder+"CERT-1"), "answered 302", 1)

	s.serve(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.cache.client.Timeout = 200 * time.Millisecond
	s.want(t, s.receive(t, s.signer.key, folder+"CERT-1"), "deadline exceeded", 2)

	s.serve(genuine)
	s.cache.client.Timeout = fetchTimeout
	s.want(t, s.receive(t, s.signer.key, folder+"CERT-1"), "verified", 3)
}

// The server gives the same certificate for every name, so each made-up URL could take a place in the cache.
func TestMadeUpURLsHoldUpNothing(t *testing.T) {
	s := newSite(t)
	for i := range 3 * maxKept {
		got := s.receive(t, testKeys()[2], fmt.Sprint(folder, "CERT-", i))
		if i >= fetchBurst {
			s.want(t, got, errThrottled.Error(), fetchBurst)
		}
	}
	s.want(t, s.receive(t, s.signer.key, folder+"CERT-genuine"), "verified", fetchBurst)
	if known := s.cache.Known(); len(known) != 1 {
		t.Errorf("the cache holds %d certificates, want 1", len(known))
	}
}
