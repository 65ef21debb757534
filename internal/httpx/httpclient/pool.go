package httpclient

import (
	"slices"
	"sync"

	"github.com/postern/postern/internal/spec"
)

// A Pool keeps the clients of a configuration, so that a reload keeps the connections and the token of each service
// whose settings have not changed. The zero Pool is empty. It is safe for concurrent use.
type Pool struct {
	mu      sync.Mutex
	clients []*Client
}

// Get returns the client for an endpoint.
func (p *Pool) Get(e spec.Endpoint) *Client {
	if e.Auth.Transport != nil {
		return For(e) // The connections are the transport's.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.clients {
		if c.serves(e) {
			return c
		}
	}
	c := For(e)
	p.clients = append(p.clients, c)
	return c
}

// KeepOnly closes and forgets every client that serves none of the endpoints.
func (p *Pool) KeepOnly(endpoints []spec.Endpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var kept []*Client
	for _, c := range p.clients {
		if slices.ContainsFunc(endpoints, c.serves) {
			kept = append(kept, c)
		} else {
			c.Close()
		}
	}
	p.clients = kept
}

func (c *Client) serves(e spec.Endpoint) bool { return c.url == e.URL && c.auth.Equal(e.Auth) }
