// Package senders chooses the kind of sender for each configured destination,
// and keeps their connections across reloads.
package senders

import (
	"net/http"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/httpdest"
)

// A Pool holds the senders of the configuration in force. Its methods must not
// be called at the same time.
type Pool struct {
	client *http.Client
}

// New returns an empty pool.
func New() *Pool { return &Pool{client: httpdest.NewClient()} }

// Configure returns a sender for each destination, in order. It connects to
// nothing. Senders that it returned before still finish their attempts.
func (p *Pool) Configure(destinations []config.Destination) []delivery.Sender {
	all := make([]delivery.Sender, len(destinations))
	for i, d := range destinations {
		all[i] = httpdest.New(p.client, d)
	}
	return all
}

// Close releases every connection. No attempt may be under way.
func (p *Pool) Close() { p.client.CloseIdleConnections() }
