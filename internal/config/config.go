// Package config reads postern.yaml into a [spec.Gateway] and the settings of the process around it. It fails closed,
// and reports every problem at once with its file and line. Start at [Loader].
//
// This package checks the syntax, and the settings that only the binary has. [spec.Validate] checks the rest.
package config

import (
	"crypto/tls"
	"maps"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// DefaultFile is read when no other is named.
const DefaultFile = "postern.yaml"

// A Config is a valid configuration file: the gateway, and the addresses and store that the binary runs it on.
type Config struct {
	spec.Gateway
	// Listen is empty if only APIs are served.
	Listen string
	// TLS is nil for plain HTTP.
	TLS   *tls.Certificate
	Admin Admin
	// Store is the path of a SQLite file, or a URL that may hold a password.
	Store string
	// ReplayCache is empty, or a URL that may hold a password.
	ReplayCache string
	Warnings    yamlread.Problems
	// KeySets has each JWKS by its URL.
	KeySets map[string]*keyring.KeySet
}

func topFields() []string {
	return []string{
		"listen", "tls", "trusted_proxies", "admin_listen", "admin_token", "admin_tokens", "store", "role",
		"retention", "identity_retention", "shutdown_timeout", "sources", "master_key", "skip_unusable_keys",
		"replay_cache", "apis", "node_name", "alerts", "client_ip_header", "proxy_protocol",
		"admin_tls", "admin_trusted_proxies", "admin_client_ip_header", "admin_proxy_protocol", "oidc",
		"admin_token_file", "store_file", "master_key_file", "replay_cache_file",
		"encrypt_payloads", "lost_master_keys",
	}
}

func (l *Loader) readConfig(top yamlread.Value) *Config {
	o := top.Object(topFields()...)
	c := &Config{
		Gateway:     spec.DefaultGateway(),
		Listen:      readAddress(o.Get("listen"), ":8080"),
		TLS:         l.readTLS(o.Get("tls")),
		Admin:       l.readAdmin(o),
		Store:       l.readStore(o),
		ReplayCache: readReplayCache(l.secret(o, "replay_cache")),
	}
	c.Role, c.Offline = readRole(o, c.Store), l.Offline
	c.NodeName = readName(o.Get("node_name"))
	c.Retention = o.Get("retention").Duration(c.Retention)
	c.IdentityRetention = o.Get("identity_retention").Duration(0)
	c.ShutdownTimeout = o.Get("shutdown_timeout").Duration(c.ShutdownTimeout)
	c.MasterKeys = readMasterKeys(l.secret(o, "master_key"))
	c.SkipUnusableKeys = o.Get("skip_unusable_keys").Bool()
	c.EncryptPayloads = o.Get("encrypt_payloads").Bool()
	for _, fingerprint := range o.Get("lost_master_keys").List() {
		c.LostMasterKeys = append(c.LostMasterKeys, fingerprint.Word(""))
	}
	c.Alerts = l.readAlerts(o.Get("alerts"), c.Alerts)
	for _, proxy := range o.Get("trusted_proxies").List() {
		c.TrustedProxies = append(c.TrustedProxies, proxy.Network())
	}
	c.ClientIPHeader, c.ProxyProtocol = o.Get("client_ip_header").Word(""), o.Get("proxy_protocol").Bool()
	c.Admin.TLS, c.AdminProxies = l.readAdminTLS(o.Get("admin_tls")), readAdminProxies(o)
	c.OIDC = l.readOIDC(o.Get("oidc"), c.Admin.TLS != nil)
	c.Sources = l.readSources(o.Get("sources"))
	c.KeySets = maps.Clone(l.keySets)
	c.Admin.Named = l.readNamedTokens(o.Get("admin_tokens"), c.Admin, c.Sources)
	checkPullTokens(c, top)
	if len(c.Sources) == 0 && !o.Get("listen").Present() {
		c.Listen = ""
	}
	if c.Listen == c.Admin.Listen && !strings.HasSuffix(c.Listen, ":0") {
		o.Get("listen").Errorf("is the same as admin_listen; the admin API must not be on the public address")
	}
	c.APIs = l.readAPIs(o.Get("apis"), c)
	if len(c.Sources)+len(c.APIs) == 0 && !o.Failed() {
		o.Get("sources").Errorf(`needs at least one source, unless there are apis; "postern init" writes an example`)
	}
	validate(&c.Gateway, top)
	// The guard checks an API last, because it would repeat earlier errors with a less exact place.
	for _, api := range c.APIs {
		switch v := field(o.Get("apis"), api.Name); {
		case !v.Failed():
			checkGuard(v, api.Guard, "")
		case v.Unchecked() && !isAudienceUnchecked(v):
			// The guard's other settings can be checked without its keys.
			api.Guard.Clients = map[string][]keyring.Key{"any": nil}
			checkGuard(v, api.Guard, "")
		}
	}
	return c
}

// readMasterKeys reads one master key, or several while it is being replaced.
func readMasterKeys(v secretSetting) (masters []keyring.Secret) {
	items := v.items()
	if v.Present() && len(items) == 0 {
		items = []secretSetting{v}
	}
	for _, item := range items {
		key := item.word()
		if strings.Contains(strings.TrimRight(key, "="), "=") {
			item.Errorf("holds more than one key; give a list, with one key or one file in each item")
		}
		masters = append(masters, keyring.NewSecret(key))
	}
	return masters
}

func readName(v yamlread.Value) string {
	text := v.Word("")
	if v.Present() && !name.Valid(text) {
		v.Errorf("must be %s", name.Rule)
	}
	return text
}

func readAddress(v yamlread.Value, def string) string {
	address := v.Word(def)
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		// A port alone keeps the default's host, so it cannot make a private address public.
		host, _, _ := net.SplitHostPort(def)
		return net.JoinHostPort(host, address)
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		v.Errorf("must be a host and port such as 127.0.0.1:8080, or :8080 for every interface")
	}
	return address
}

// Reachable turns an address that is listened on into one to connect to.
func Reachable(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if addr, err := netip.ParseAddr(host); host == "" || err == nil && addr.IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}

func (l *Loader) readTLS(v yamlread.Value) *tls.Certificate {
	if !v.Present() {
		return nil
	}
	return l.readKeyPair(v, v.Object("cert_file", "key_file"), "providers will not connect")
}

// readKeyPair returns nil after an error. Harm says what happens if the certificate has expired.
func (l *Loader) readKeyPair(v yamlread.Value, o yamlread.Object, harm string) *tls.Certificate {
	chain := l.readFile(o.Require("cert_file", "name the PEM certificate chain"))
	key := l.readFile(o.Require("key_file", "name the PEM private key"))
	if o.Failed() {
		return nil
	}
	certificate, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		v.Errorf("cert_file and key_file are not a PEM certificate and its key: %v", err)
		return nil
	}
	if time.Now().After(certificate.Leaf.NotAfter) {
		date := certificate.Leaf.NotAfter.Format(time.DateOnly)
		o.Get("cert_file").Warnf("the certificate expired on %s; %s until it is renewed", date, harm)
	}
	return &certificate
}
