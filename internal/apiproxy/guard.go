package apiproxy

import (
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/keyring"
)

// Guard checks the clients' keys, and returns the function that starts using them. Call that before the proxy serves.
func (p *Proxy) Guard(clients map[string][]keyring.Key) (use func(), err error) {
	c := p.config
	c.Clients = clients
	if len(clients) == 0 {
		// A guard needs a key, so it gets a random one that nobody has.
		c.Clients = map[string][]keyring.Key{"-": {{ID: rand.Text(), Secret: keyring.NewSecret(rand.Text())}}}
	}
	guard, err := antireplay.New(c)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return func() {
		p.reporter.Clients(clients)
		p.guarded.Store(new(guard.Middleware(p.upstream)))
	}, nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*p.guarded.Load()).ServeHTTP(w, r)
}
