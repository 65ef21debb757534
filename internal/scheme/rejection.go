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

// ErrTestNotice is the verdict on a genuine request with which a provider tests
// its URL. It needs the success answer, but is no event. It is a [*Rejection], so
// that a caller that does not look for it admits nothing: the notice need not
// meet expect, and any customer of the provider can have one signed.
var ErrTestNotice error = &Rejection{
	Reason: UnexpectedValue,
	Detail: "this is the provider's test notice, which needs a success answer and is not an event",
}

func reject(reason Reason, format string, args ...any) error {
	return &Rejection{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

func missingHeader(name headerName) error {
	return reject(MissingHeader, "the request has no %s header", name.shown)
}
