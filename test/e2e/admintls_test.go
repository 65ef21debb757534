package e2e_test

import (
	"crypto/tls"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

func TestAdminTLS(t *testing.T) {
	t.Parallel()
	s, first, second := site.New(t), testenv.NewCA(t), testenv.NewCA(t)
	install := func(ca *testenv.CA, host string) {
		certFile, keyFile := ca.Issue(host)
		s.Write("admin.crt", string(testenv.Must(os.ReadFile(certFile))(t)))
		s.Write("admin.key", string(testenv.Must(os.ReadFile(keyFile))(t)))
	}
	call := func(ca *testenv.CA, host, method, path, form string) testenv.Answer {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool, ServerName: host}, DisableKeepAlives: true}
		header := testenv.Header("Content-Type", "application/x-www-form-urlencoded")
		answer, _ := testenv.Do(t.Context(), transport, method, "https://"+s.Admin+path, header, strings.NewReader(form))
		return answer
	}
	awaitReady := func(ca *testenv.CA, host string) {
		testenv.Eventually(t, "HTTPS", func() bool { return call(ca, host, http.MethodGet, "/readyz", "").Status == http.StatusOK })
	}
	const token = "the-helpdesk-token-1"
	install(first, "127.0.0.1")
	s.Configure(nil, "admin_tls: {cert_file: admin.crt, key_file: admin.key}\nadmin_tokens: {helpdesk: {token: "+token+", role: support}}")
	gateway := s.Command("serve")
	testenv.Check(t, gateway.Start())
	t.Cleanup(func() { _ = gateway.Wait() }) // The test's context has ended it.
	awaitReady(first, "127.0.0.1")

	testenv.Contains(t, s.Get("/healthz").Body, "speaks HTTPS")
	signedIn := call(first, "127.0.0.1", http.MethodPost, "/sign-in", "token="+token)
	if c := testenv.Must(http.ParseSetCookie(signedIn.Header.Get("Set-Cookie")))(t); !c.Secure || !strings.HasPrefix(c.Name, "__Host-") {
		t.Errorf("the cookie is %s", c)
	}
	testenv.Contains(t, s.Run(0, "", "status --server https://"+s.Admin+" --ca-file "+first.File), "stripe")
	testenv.Contains(t, s.Run(1, "", "status --server https://"+s.Admin), "--ca-file")
	testenv.Contains(t, s.Run(1, "", "status --server http://"+s.Admin), "use https://")

	// From the file, a command needs neither the CA nor a certificate for the loopback address.
	install(second, "postern.example")
	awaitReady(second, "postern.example")
	testenv.Contains(t, s.Run(0, "", "status"), "stripe")
	otherCert, _ := second.Issue("postern.example")
	s.Write("other.yaml", "admin_listen: "+s.Admin+"\nadmin_tls: {cert_file: "+otherCert+", key_file: unreadable}\nadmin_token: "+token)
	testenv.Contains(t, s.Run(1, "", "status -c other.yaml"), "another certificate")

	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	s.Env = []string{"POSTERN_TOKEN=" + token}
	testenv.Contains(t, s.Run(0, "", "events show evt_1"), "support does not see the payload")
	testenv.Contains(t, s.Run(1, "", "events show evt_1 --body"), "support cannot read a payload")
	testenv.Contains(t, s.Run(1, "", "events list --search xxx"), `find an id with "postern find"`)
	testenv.Contains(t, s.Run(1, "", "keys list"), "support can only read orders, payments and deliveries")
}
