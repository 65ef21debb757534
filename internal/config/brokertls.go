package config

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/postern/postern/internal/yamlread"
)

// readBrokerTLS returns nil for no TLS.
func (l *Loader) readBrokerTLS(v yamlread.Value) *tls.Config {
	if !v.IsMap() && !v.Bool() {
		return nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if !v.IsMap() {
		return c
	}
	o := v.Object("ca_file", "cert_file", "key_file")
	if ca := o.Get("ca_file"); ca.Present() {
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM([]byte(l.readFile(ca))) {
			ca.Errorf("holds no PEM certificate")
		}
	}
	if !o.Get("cert_file").Present() && !o.Get("key_file").Present() {
		return c
	}
	if certificate := l.readKeyPair(v, o, "the broker will refuse it"); certificate != nil {
		c.Certificates = []tls.Certificate{*certificate}
	}
	return c
}
