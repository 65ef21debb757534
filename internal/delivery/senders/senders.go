// Package senders chooses the sender for each HTTP or broker destination, and keeps connections open across reloads.
package senders

import (
	"net/http"
	"slices"

	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/httpdest"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/spec"
)

// A Pool holds the senders of the current configuration. It is not safe for concurrent use.
type Pool struct {
	client *http.Client
	links  []*link
}

// New returns an empty pool.
func New() *Pool { return &Pool{client: httpclient.New()} }

// Configure returns a sender for each destination, in order. It connects to nothing. Senders that it returned before
// still finish their attempts.
func (p *Pool) Configure(destinations []*spec.Destination) []delivery.Sender {
	all := make([]delivery.Sender, len(destinations))
	var used []*link
	for i, d := range destinations {
		if d.Broker == nil {
			all[i] = httpdest.Sender{Client: p.client, Destination: d}
			continue
		}
		l := p.link(d.Broker)
		all[i] = brokerSender{l, d}
		used = append(used, l)
	}
	p.keepOnly(used)
	return all
}

// Close releases every connection. No attempt may be in progress.
func (p *Pool) Close() {
	p.keepOnly(nil)
	p.client.CloseIdleConnections()
}

func (p *Pool) link(b *spec.Broker) *link {
	for _, l := range p.links {
		if l.broker.Equal(b) {
			return l
		}
	}
	l := newLink(b)
	p.links = append(p.links, l)
	return l
}

func (p *Pool) keepOnly(used []*link) {
	var kept []*link
	for _, l := range p.links {
		if slices.Contains(used, l) {
			kept = append(kept, l)
		} else {
			l.retire()
		}
	}
	p.links = kept
}
