package gateway_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/haproxytest"
)

// On Linux, all of 127.0.0.0/8 is loopback. So these tests' senders have addresses of their own.

const (
	behindProxy      = "trusted_proxies: 127.0.0.1\nproxy_protocol: true\n"
	adminBehindProxy = "admin_trusted_proxies: 127.0.0.1\nadmin_proxy_protocol: true\n"
)

func dialerAt(address string) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}
}

// sendFrom writes a text to a new connection, and returns the answer.
func sendFrom(t *testing.T, sender, address, text string) testenv.Answer {
	t.Helper()
	conn := testenv.Must(dialerAt(sender).DialContext(t.Context(), "tcp", address))(t)
	defer func() { _ = conn.Close() }()
	testenv.Must(io.WriteString(conn, text))(t)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Check(t, err)
	defer response.Body.Close()
	return testenv.Answer{Status: response.StatusCode, Body: string(testenv.Must(io.ReadAll(response.Body))(t))}
}

func TestBehindHAProxy(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"send-proxy", "send-proxy-v2"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			ca := testenv.NewCA(t)
			certFile, keyFile := ca.Issue("127.0.0.1")
			r := start(t, behindProxy+adminBehindProxy+fmt.Sprintf("tls: {cert_file: %q, key_file: %q}\n", certFile, keyFile)+
				apiAt(mirror(t))+source("provider: generic", keys, "allow_ips: 127.0.0.7"))
			front := func(address string) string {
				return haproxytest.Start(t, haproxytest.Proxy{Mode: "tcp", Server: address + " " + version})
			}
			from := func(sender, url string, header http.Header) int {
				transport := &http.Transport{DialContext: dialerAt(sender).DialContext, DisableKeepAlives: true,
					TLSClientConfig: &tls.Config{RootCAs: ca.Pool}}
				return testenv.Must(testenv.Do(t.Context(), transport, http.MethodPost, url, header, strings.NewReader("{}")))(t).Status
			}

			// HAProxy passes TLS through, so its header comes before the handshake, and any HTTP header is the sender's own.
			hooks := "https://" + front(r.Addr()) + "/hooks/shop"
			for _, try := range []struct{ sender, key, status string }{
				{"127.0.0.7", secret, "200"}, {"127.0.0.7", "wrong", "401"}, {"127.0.0.8", secret, "403"},
			} {
				line := r.logged(func() { from(try.sender, hooks, generic(try.key, now(0), "{}", "X-Forwarded-For", "127.0.0.7")) })
				if line["remote_addr"] != try.sender || line["http_status"] != try.status {
					t.Errorf("%+v was logged as %v", try, line)
				}
			}
			if kept := ask[api.Rejections](r, "GET rejections").Rejections; len(kept) != 1 || kept[0].Sender != "127.0.0.7" {
				t.Errorf("the rejections are %+v", kept)
			}

			testenv.Contains(t, sendFrom(t, "127.0.0.9", front(r.APIAddr("payouts")), signedCall("/", "")).Body, "[127.0.0.9]")

			pause := "http://" + front(r.AdminAddr()) + "/api/v1/sources/shop/pause"
			guesses := 0
			testenv.Eventually(t, "the limit", func() bool {
				guesses++
				guess := testenv.Header("Authorization", fmt.Sprint("Bearer ", guesses))
				return from("127.0.0.10", pause, guess) == http.StatusTooManyRequests
			})
			if got := from("127.0.0.11", pause, testenv.Header("Authorization", "Bearer "+r.Token().Reveal())); got != http.StatusOK {
				t.Fatalf("another sender behind the same proxy got %d", got)
			}
			if got := ask[api.Audit](r, "GET audit").Records[0]; got.Address != "127.0.0.11" {
				t.Errorf("the audit record is %+v", got)
			}
		})
	}
}

func TestWhoMayNameTheSender(t *testing.T) {
	t.Parallel()
	const (
		v1       = "PROXY TCP4 203.0.113.7 192.0.2.1 1 443\r\n"
		v2       = "\r\n\r\n\x00\r\nQUIT\n"
		claims   = "X-Forwarded-For: 198.51.100.1\r\n"
		cdn      = "trusted_proxies: [127.0.0.1, 10.0.0.0/8]\nproxy_protocol: true\nclient_ip_header: cf-connecting-ip\n"
		stranger = "127.0.0.2"
		proxy    = "127.0.0.1"
	)
	named := func(value string) string { return "CF-Connecting-IP: " + value + "\r\n" }
	for name, test := range map[string]struct{ settings, peer, first, headers, sender, refusal string }{
		"v1":                {behindProxy, proxy, v1, claims, "203.0.113.7", ""},
		"v1 with IPv6":      {behindProxy, proxy, "PROXY TCP6 2001:db8::7 ::1 1 443\r\n", "", "2001:db8::7", ""},
		"no header":         {behindProxy, proxy, "", "", proxy, ""},
		"an HTTP proxy too": {behindProxy, proxy, "", claims, "198.51.100.1", ""},
		"UNKNOWN":           {behindProxy, proxy, "PROXY UNKNOWN\r\n", claims, proxy, ""},
		"LOCAL":             {behindProxy, proxy, v2 + "\x20\x11\x00\x0c" + strings.Repeat("\x07", 12), claims, proxy, ""},
		"UNSPEC":            {behindProxy, proxy, v2 + "\x21\x00\x00\x03abc", claims, proxy, ""},
		"a direct sender":   {behindProxy, stranger, "", claims, stranger, ""},
		"an untrusted peer": {behindProxy, stranger, v1, "", "", "not in trusted_proxies"},
		"turned off":        {"trusted_proxies: 127.0.0.1\n", proxy, v2 + "\x20\x00\x00\x00", "", "", "set proxy_protocol: true"},
		"a wrong address":   {behindProxy, proxy, "PROXY TCP4 a b 1 2\r\n", "", "", "cannot be read"},
		"an endless line":   {behindProxy, proxy, "PROXY " + strings.Repeat("x", 5000), "", "", "107 bytes"},
		"a huge v2 header":  {behindProxy, proxy, v2 + "\x21\x11\xff\xff", "", "", "invalid length"},
		"a named header":    {cdn, proxy, "", claims + named("203.0.113.8"), "203.0.113.8", ""},
		"with a port":       {cdn, proxy, "", named("[2001:db8::8]:443"), "2001:db8::8", ""},
		"repeated":          {cdn, proxy, "", named("198.51.100.1") + named("198.51.100.2, 203.0.113.8"), "203.0.113.8", ""},
		"garbage":           {cdn, proxy, "", claims + named("198.51.100.1, <b>"), proxy, ""},
		"absent":            {cdn, proxy, "", claims, proxy, ""},
		"from a stranger":   {cdn, stranger, "", named("203.0.113.8"), stranger, ""},
		"a CDN, then PROXY": {cdn, proxy, "PROXY TCP4 10.1.1.1 192.0.2.1 1 443\r\n", named("203.0.113.8"), "203.0.113.8", ""},
		"past the CDN":      {cdn, proxy, v1, named("203.0.113.8"), "203.0.113.7", ""},
		"RFC 7239":          {behindProxy + "client_ip_header: Forwarded\n", proxy, "", "Forwarded: for=_a, for=\"[::8]\"\r\n", "::8", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The settings come by a reload, which must be enough.
			r := start(t, source("provider: generic", keys))
			testenv.Check(t, r.reload(test.settings+source("provider: generic", keys)))
			request := "POST /hooks/shop HTTP/1.1\r\nHost: a\r\n" + test.headers + "\r\n"
			send := func() testenv.Answer { return sendFrom(t, test.peer, r.Addr(), test.first+request) }
			if test.refusal == "" {
				if got := r.logged(func() { send() })["remote_addr"]; got != test.sender {
					t.Errorf("the sender is %s, want %s", got, test.sender)
				}
				return
			}
			send().Want(t, http.StatusServiceUnavailable, "the PROXY header is not accepted\n")
			testenv.Contains(t, fmt.Sprint(r.log.Lines("refused a connection with a PROXY protocol header")), test.refusal, test.peer)
		})
	}
}

func TestTheAdminAddressHasItsOwnProxies(t *testing.T) {
	t.Parallel()
	shop := source("provider: generic", keys)
	r := start(t, tokens+behindProxy+shop)
	wantSender := func(want string) {
		t.Helper()
		r.signIn(operatorToken, "X-Forwarded-For", "192.0.2.1", "X-Real-Ip", "192.0.2.2")
		if got := ask[api.Audit](r, "GET audit").Records[0].Address; got != want {
			t.Errorf("the sender is %s, want %s", got, want)
		}
	}
	wantSender("127.0.0.1")
	testenv.Contains(t, r.log.String(), "list the peer in admin_trusted_proxies")
	front := haproxytest.Start(t, haproxytest.Proxy{Mode: "tcp", Server: r.AdminAddr() + " send-proxy"})
	_, _ = testenv.Do(t.Context(), r.transport, http.MethodGet, "http://"+front+"/healthz", nil, nil) // The log has the result.
	testenv.Eventually(t, "the refusal", func() bool { return strings.Contains(r.log.String(), "admin_proxy_protocol is off") })

	testenv.Check(t, r.reload(tokens+behindProxy+"client_ip_header: X-Real-IP\nadmin_trusted_proxies: 127.0.0.1\n"+shop))
	wantSender("192.0.2.1")
	testenv.Check(t, r.reload(tokens+"admin_client_ip_header: X-Real-IP\nadmin_trusted_proxies: 127.0.0.1\n"+shop))
	wantSender("192.0.2.2")
	line := r.refuses(generic("wrong", now(0), "{}", "X-Forwarded-For", "192.0.2.1", "X-Real-Ip", "192.0.2.2"), "{}", "bad_signature")
	if line["remote_addr"] != "127.0.0.1" {
		t.Errorf("on the public address, the sender is %s", line["remote_addr"])
	}
}
