package redisurl

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
)

// dialTLS accepts a certificate for the URL's host, or for the host that it dials. Those hosts differ when it dials a
// master, a cluster node or another sentinel. Each of these servers may have its own certificate. They may also share
// the certificate of the URL's host, because sentinels announce IP addresses by default.
func dialTLS(ctx context.Context, address string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	secure := tls.Dialer{NetDialer: dialer, Config: config}
	conn, err := secure.DialContext(ctx, "tcp", address)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	if !badCertificate || host == config.ServerName {
		return conn, err
	}
	secure.Config = config.Clone()
	secure.Config.ServerName = host
	return secure.DialContext(ctx, "tcp", address)
}
