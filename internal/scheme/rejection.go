package scheme

import (
	"errors"
	"fmt"
)

// A Reason says why a request was rejected. The set is fixed, because operators filter logs and metrics by it.
type Reason string

// StaleTimestamp, FutureTimestamp, ExpiredKey and UnexpectedValue are given only when the signature is genuine.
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

// A Rejection is the final verdict that a request is not accepted. Show it to the operator, never to the sender. It
// quotes no secret, signature or body.
type Rejection struct {
	Reason Reason
	Detail string
}

func (r *Rejection) Error() string { return string(r.Reason) + ": " + r.Detail }

// ErrTestNotice is the verdict on a genuine request that a provider sends to test its URL. The request needs a success
// response, but is not an event. ErrTestNotice is a [*Rejection], so a caller that does not check for it accepts
// nothing. That matters because a notice need not pass expect, and any customer of the provider can get one signed.
var ErrTestNotice error = &Rejection{
	Reason: UnexpectedValue,
	Detail: "this is the provider's test notice, which needs a success answer and is not an event",
}

func reject(reason Reason, format string, args ...any) error {
	return &Rejection{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

func hasReason(err error, reason Reason) bool {
	rejection, ok := errors.AsType[*Rejection](err)
	return ok && rejection.Reason == reason
}

func missingHeader(name headerName) error {
	return reject(MissingHeader, "the request has no %s header", name.shown)
}
