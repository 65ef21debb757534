package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// readAdminListener reads how the admin address is reached. It opens no file, because commands need not read the key.
func (l *Loader) readAdminListener(o yamlread.Object) Admin {
	a := Admin{Listen: readAddress(o.Get("admin_listen"), "127.0.0.1:8081")}
	if v := o.Get("admin_tls"); v.Present() {
		a.certFile = l.path(field(v, "cert_file").Word(""))
	}
	return a
}

func (l *Loader) readAdminTLS(v yamlread.Value) *tls.Certificate {
	if !v.Present() {
		return nil
	}
	return l.readKeyPair(v, v.Object("cert_file", "key_file"), "browsers will refuse the console")
}

// Certificate returns the admin address's own certificate, or nil for plain HTTP.
func (a Admin) Certificate() (*x509.Certificate, error) {
	if a.certFile == "" {
		return nil, nil
	}
	raw, err := os.ReadFile(a.certFile)
	if err != nil {
		return nil, fmt.Errorf("read admin_tls.cert_file, by which the gateway is recognised: %w", err)
	}
	for block, rest := pem.Decode([]byte(FileText(raw))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, fmt.Errorf("%s has no PEM certificate; check admin_tls.cert_file", a.certFile)
}

// URL returns the admin address's URL on this machine. Address is where it listens, with the real port.
func (a Admin) URL(address string) string {
	if a.TLS != nil {
		return "https://" + Reachable(address)
	}
	return "http://" + Reachable(address)
}

func readAdminProxies(o yamlread.Object) spec.Proxies {
	p := spec.Proxies{Header: o.Get("admin_client_ip_header").Word(""), Protocol: o.Get("admin_proxy_protocol").Bool()}
	for _, proxy := range o.Get("admin_trusted_proxies").List() {
		p.Trusted = append(p.Trusted, proxy.Network())
	}
	return p
}
