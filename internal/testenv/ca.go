package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A CA is a certificate authority for the servers and clients of one test.
type CA struct {
	// File and Pool hold the authority's own certificate.
	File string
	Pool *x509.CertPool

	t           testing.TB
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewCA makes an authority that nothing else trusts.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t, Pool: x509.NewCertPool(), key: Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)}
	ca.certificate = &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der := ca.sign(ca.certificate, ca.key)
	ca.certificate = Must(x509.ParseCertificate(der))(t)
	ca.Pool.AddCert(ca.certificate)
	ca.File = ca.write("CERTIFICATE", der)
	return ca
}

// Issue returns the files of a certificate for one host name or IP address, and of its key.
func (ca *CA) Issue(host string) (certFile, keyFile string) {
	ca.t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "server"}}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(ca.t)
	keyFile = ca.write("PRIVATE KEY", Must(x509.MarshalPKCS8PrivateKey(key))(ca.t))
	return ca.write("CERTIFICATE", ca.sign(template, key)), keyFile
}

// Server returns the TLS settings of a server on 127.0.0.1 that runs inside the test.
// The server trusts the client certificates that this authority has issued.
func (ca *CA) Server(clients tls.ClientAuthType) *tls.Config {
	ca.t.Helper()
	pair := Must(tls.LoadX509KeyPair(ca.Issue("127.0.0.1")))(ca.t)
	return &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}, ClientCAs: ca.Pool, ClientAuth: clients,
	}
}

func (ca *CA) sign(template *x509.Certificate, key *ecdsa.PrivateKey) (der []byte) {
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(time.Hour)
	return Must(x509.CreateCertificate(rand.Reader, template, ca.certificate, key.Public(), ca.key))(ca.t)
}

// write makes the PostgreSQL user the file's owner, because PostgreSQL refuses a key that another user owns.
func (ca *CA) write(kind string, der []byte) (path string) {
	path = filepath.Join(serverDir(ca.t), "file.pem")
	Check(ca.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	if owner := serverUser(ca.t); owner != nil {
		Check(ca.t, os.Chown(path, int(owner.Uid), int(owner.Gid)))
	}
	return path
}
