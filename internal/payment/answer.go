package payment

import "time"

// An Answer marks a report in which the provider's API describes a whole payment.
type Answer struct {
	// Missing is set if the API does not know the payment, or cannot be asked about it.
	Missing bool `json:"missing,omitempty"`
	// NoPayment is set if the API says that the id belongs to something else, such as a refund.
	NoPayment bool `json:"no_payment,omitempty"`
	// Shows lists which of Refunded, Disputed and Reversed the API would state. It says nothing about the others.
	Shows []Outcome `json:"shows,omitempty"`
	// PaidAt is the provider's time of the payment in Unix milliseconds, or 0.
	PaidAt int64 `json:"paid_at,omitempty"`

	// Binding is set if the source does not trust a callback alone. The answer then also outranks later callbacks.
	Binding bool `json:"binding,omitempty"`
	// Settled is set if the API was asked so long after the latest callback that it cannot be merely behind.
	Settled bool `json:"settled,omitempty"`
	// AfterCredit is set if the payment had already been credited.
	AfterCredit bool `json:"after_credit,omitempty"`
}

// A Hint names an object that the provider's API should be asked about. It says nothing about that object.
type Hint struct {
	// Request is the name of one of the API's requests.
	Request string
	// Kind is empty if the object is not itself a payment.
	Kind Kind
	// Account is empty unless the object belongs to another account than the source's.
	ID, Account string
	// MayBeOrder is set if the provider may name a payment by its order id here.
	MayBeOrder bool
}

// A Finding is what the provider's API says about one object.
type Finding struct {
	Reports []Report
	// PaidAt and CreatedAt are zero if the API does not state them.
	PaidAt, CreatedAt time.Time
	// Follow, unless it is nil, names the object that this one belongs to.
	Follow *Hint
}
