package gateway_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
)

// payPalSigner signs for the webhook whose id is account. Its key is a certificate to pin, and the URL that it names is
// never fetched.
func payPalSigner(t *testing.T) signer {
	key := testenv.Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	der := testenv.Must(x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), key.Public(), key))(t)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return inHeaders("public_key: "+strconv.Quote(string(certificate)), func(id, body string, at time.Time) []string {
		sent := at.UTC().Format(time.RFC3339)
		signature := rsaSign(t, key, crypto.SHA256, fmt.Sprintf("%s|%s|%s|%d", id, sent, account, crc32.ChecksumIEEE([]byte(body))))
		return []string{
			"Paypal-Transmission-Id", id, "Paypal-Transmission-Time", sent, "Paypal-Transmission-Sig", toBase64(signature),
			"Paypal-Auth-Algo", "SHA256withRSA", "Paypal-Cert-Url", "https://certs.example/CERT-1",
		}
	})
}

func TestPayPalFetchesOnlyWithoutKeys(t *testing.T) {
	t.Parallel()
	s := payPalSigner(t)
	header, body := s.sign("t1", `{"id":"WH-1"}`, time.Now())
	pinned := "keys: [{id: v1, " + s.key + "}]"
	for _, c := range []struct{ keys, account, want string }{
		{pinned, account, "<nil>"},
		{pinned, "another", "matches no key"},
		{"keys: stored", account, "matches no key"},
		{"", account, "PAYPAL-CERT-URL does not name one certificate in https://api.paypal.com/"},
	} {
		file := filepath.Join(t.TempDir(), "postern.yaml")
		yaml := "master_key: " + toBase64(make([]byte, 32)) + "\n" + source("provider: paypal", "account: "+c.account, c.keys)
		testenv.Check(t, os.WriteFile(file, []byte(yaml), 0o600))
		loader := config.NewLoader(file, func(string) (string, bool) { return "", false })
		loader.Offline = true
		v := testenv.Must(loader.Load())(t).Sources[0].Verifier
		_, err := v.Verify(t.Context(), scheme.Request{Method: http.MethodPost, Header: header, Body: []byte(body), At: time.Now()})
		testenv.Contains(t, fmt.Sprint(err), c.want)
	}
}

// The certificate's host is a server on loopback, whose own certificate no authority has signed.
func TestAFailedCertificateFetchIsOurFailure(t *testing.T) {
	t.Parallel()
	var connections atomic.Int64
	host := httptest.NewUnstartedServer(http.NotFoundHandler())
	host.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	host.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	host.StartTLS()
	defer host.Close()
	folder := host.URL + "/certs/"
	r := start(t, source(`scheme: {algorithm: rsa-sha256, signed: "{body}", signature: {header: Sig, encoding: base64}, `+
		`certificate: {header: Cert, folders: ["`+folder+`"], names: [signer.example]}}`))
	naming := func(url string) http.Header { return testenv.Header("Sig", toBase64(make([]byte, 256)), "Cert", url) }

	for _, url := range []string{
		host.URL + "/a", folder + "../a", folder + "..", folder + "%2e%2e", folder + "a?b", folder + "a#b", folder + `a\b`,
		strings.Replace(folder, "https://", "http://", 1) + "a", strings.Replace(folder, "//", "//user@", 1) + "a",
	} {
		r.post(naming(url), "{}").Want(t, http.StatusUnauthorized, "unauthorized")
	}
	if n := connections.Load(); n != 0 {
		t.Errorf("a URL outside the folder caused %d connections", n)
	}
	if got := r.post(naming(folder+"a"), "{}"); got.Status != http.StatusServiceUnavailable || connections.Load() != 1 {
		t.Errorf("got %d after %d connections, want 503 after one", got.Status, connections.Load())
	}
	if events := r.events(""); len(events) != 0 {
		t.Errorf("stored %+v", events)
	}
}
