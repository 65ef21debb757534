package api

import "time"

// The results of a [Lookup].
const (
	LookupFound    = "found"
	LookupNotFound = "not_found"
	LookupFailed   = "failed"
	// LookupNoPayment means that the id belongs to something else, such as a refund.
	LookupNoPayment = "no_payment"
	// LookupImpossible means that the API has no request for such a payment, so nothing was sent.
	LookupImpossible = "impossible"
	// LookupWaiting means that no result has come in time. The lookup stays due.
	LookupWaiting = "waiting"
)

// A Lookup is what a provider's API has said about one payment.
type Lookup struct {
	Result string `json:"result"`
	// Text says the result in a sentence. It quotes the provider.
	Text string `json:"text"`
	// Request describes the request without its values, as in "GET /v1/payment/{id}".
	Request string `json:"request,omitempty"`
	Status  string `json:"status,omitempty"`
	Outcome string `json:"outcome,omitempty"`
	Error   string `json:"error,omitempty"`
	// Repeats counts the further lookups in a row that had the same result. LastAt is the time of the last of them.
	Repeats int64     `json:"repeats,omitempty"`
	LastAt  time.Time `json:"last_at,omitzero"`
}

// An Asked is the result of a lookup that an operator has asked for, and the payment as it is afterwards.
type Asked struct {
	Lookup  Lookup  `json:"lookup"`
	Payment Payment `json:"payment"`
}

// A SyncPage says what one page of a provider's list has brought, or would bring in a dry run.
type SyncPage struct {
	// Since is the start of the list. Send it with each later page, because an age such as 2d moves with the clock.
	Since time.Time `json:"since"`
	// Listed counts all payments of the page. Payments holds those that were missing, had changed, or are unannounced.
	Listed   int             `json:"listed"`
	Payments []SyncedPayment `json:"payments"`
	// NextPage is empty on the last page.
	NextPage string `json:"next_page,omitempty"`
}

// A SyncedPayment is one payment of a [SyncPage].
type SyncedPayment struct {
	Source    string `json:"source"`
	Kind      string `json:"kind"`
	PaymentID string `json:"payment_id"`
	OrderID   string `json:"order_id,omitempty"`
	// Missing is set if Postern did not know the payment. Changed is set for those too.
	Missing bool `json:"missing"`
	Changed bool `json:"changed"`
	// Before is its outcome before the sync.
	Before  string `json:"before,omitempty"`
	Outcome string `json:"outcome"`
	Review  string `json:"review,omitempty"`
	// Unannounced is set if it was paid before some destination took payment messages, so that it is not told.
	Unannounced bool `json:"unannounced"`
}
