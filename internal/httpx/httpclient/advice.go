package httpclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
)

// A tlsState is what helps to explain a failed connection.
type tlsState struct {
	// setting is the name of the block with the TLS settings.
	setting string
	// asked is set if the server is known to have asked for a client certificate. presents is set if there is one.
	asked, presents bool
}

// isAboutConnection reports whether an error comes from the network or from TLS, and so quotes no HTTP answer.
func isAboutConnection(err error) bool {
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(*tls.CertificateVerificationError)) ||
		errors.Is(err, http.ErrSchemeMismatch)
}

// withAdvice adds the next step to an error from TLS. It returns any other error as it is.
func withAdvice(err error, s tlsState) error {
	if advice := s.advice(err); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

func (s tlsState) advice(err error) string {
	var operation string
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		operation = opErr.Op
	}
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "put the authority that issued the server's certificate in " + s.setting + ".ca_file"
	case errors.As(err, new(x509.HostnameError)):
		return "use a name from the server's certificate in the URL, or issue a certificate for this name"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "renew or correct the server's certificate"
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return "the server does not use TLS on that port, so check the URL"
	case operation == "dial", errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return ""
	}
	// In TLS 1.3, the server checks the client's certificate while the request is being sent. So its refusal often
	// shows only as a broken connection.
	refused := operation == "remote error" && strings.Contains(err.Error(), "certificate")
	switch {
	case (refused || s.asked) && !s.presents:
		return fmt.Sprintf("the server asks for a client certificate, so set %s.cert_file and %[1]s.key_file", s.setting)
	case refused || s.asked:
		return "check that the certificate in " + s.setting + ".cert_file has not expired, and that the server trusts its issuer"
	case operation == "remote error":
		return "the server refused the TLS handshake, and its log has the reason"
	}
	return ""
}
