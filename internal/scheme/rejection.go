package scheme

import "fmt"

// A Reason is why a request was refused. The set is fixed, since logs and
// metrics are filtered by it.
type Reason string

// StaleTimestamp, FutureTimestamp, ExpiredKey and UnexpectedValue are given
// only when the signature is genuine.
const (
	MissingHeader      Reason = "missing_header"
	MalformedSignature Reason = "malformed_signature"
	MalformedTimestamp Reason = "malformed_timestamp"
	MalformedBody      Reason = "malformed_body"
	UnknownKey         Reason = "unknown_key"
	ExpiredKey         Reason = "expired_key"
	BadSignature       Reason = "bad_signature"
	StaleTimestamp     Reason = "stale_timestamp"
	FutureTimestamp    Reason = "future_timestamp"
	UnexpectedValue    Reason = "unexpected_value"
	IPDenied           Reason = "ip_denied"
	TooLarge           Reason = "too_large"
)

// Reasons lists every Reason.
func Reasons() []Reason {
	return []Reason{
		MissingHeader, MalformedSignature, MalformedTimestamp, MalformedBody, UnknownKey, ExpiredKey,
		BadSignature, StaleTimestamp, FutureTimestamp, UnexpectedValue, IPDenied, TooLarge,
	}
}

// A Rejection is a final verdict against a request. It is for the operator,
// not the sender, and quotes no secret, signature or body.
type Rejection struct {
	Reason Reason
	Detail string
}

func (r *Rejection) Error() string { return string(r.Reason) + ": " + r.Detail }

func reject(reason Reason, format string, args ...any) error {
	return &Rejection{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

func missingHeader(name headerName) error {
	return reject(MissingHeader, "the request has no %s header", name.shown)
}
