package api

import "time"

// This file has the requests and answers of consumers that pull. They are served on the public address.

// PullPrefix starts the path of each of their operations.
const PullPrefix = "/pull/"

// The defaults and limits of a lease request.
const (
	DefaultLeaseCount = 10
	// MaxLeaseCount is also the most receipts in one ack or nack.
	MaxLeaseCount = 1000
	// MaxLeaseWait ends a wait before common load balancers close an idle connection.
	MaxLeaseWait = time.Minute
)

// Leased is the answer to a lease request.
type Leased struct {
	Messages []LeasedMessage `json:"messages"`
	// Held is set if there are no messages because the destination is paused or on hold.
	Held bool `json:"held,omitempty"`
}

// A LeasedMessage has the headers and the body that an HTTP app would get.
type LeasedMessage struct {
	Receipt string            `json:"receipt"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body_b64"`
}

// An Ack says that the consumer has taken some messages.
type Ack struct {
	Receipts []string `json:"receipts"`
	// HTTPStatus and Response are for a consumer that passes messages on to an app. They are recorded with the attempt.
	HTTPStatus int    `json:"http_status,omitempty"`
	Response   string `json:"response,omitempty"`
}

// A Nack says that the consumer has failed to take some messages.
type Nack struct {
	Ack
	Error string `json:"error,omitempty"`
}

// Settled is the answer to an ack or a nack.
type Settled struct {
	// Expired lists the receipts that changed nothing, because they are unknown or their leases had ended.
	Expired []string `json:"expired"`
}
