package redisurl

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
)

// dialTLS accepts a certificate for the URL's host, or for the host that it dials.
// The two differ for a master, a cluster's node or another sentinel. Each of those may have a certificate of its own.
// Or they may all share one for the URL's host, since sentinels announce IP addresses by default.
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
