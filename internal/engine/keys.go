package engine

import (
	"slices"
	"time"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/keyring"
)

// An API is a guard whose clients' keys the core keeps in force.
type API struct {
	Name string
	// Clients has the configuration's keys, and an entry for every client.
	Clients map[string][]keyring.Key
	Horizon time.Duration
	// Build checks keys, and returns the function that puts them in force.
	Build func(clients map[string][]keyring.Key) (use func(), err error)
}

// keyPlan has the ring give the plan's sources, with their keys, to the ingress.
func (c *Engine) keyPlan(plan Plan) keys.Plan {
	sources := make([]ingress.Source, len(plan.Sources))
	p := keys.Plan{Masters: plan.MasterKeys, Strict: plan.StrictKeys, Applied: func() { c.Ingress.Configure(slices.Clone(sources), plan.TrustedProxies) }}
	for i, s := range plan.Sources {
		holder, language := keys.Holder{Source: s.Name}, s.Verifier.Scheme()
		sources[i] = s.Source
		sources[i].Horizon = s.RetryHorizon
		p.Groups = append(p.Groups, keys.Group{
			File: keys.Set{holder: s.Verifier.Keys()}, Horizon: s.RetryHorizon, PublicOnly: !language.TakesSecret(), Warn: language.SecretWarning,
			Build: func(set keys.Set) (func(), error) {
				verifier, err := s.Verifier.WithKeys(set[holder])
				return func() { sources[i].Verifier = verifier }, err
			},
		})
	}
	for _, api := range plan.APIs {
		group := keys.Group{File: keys.Set{}, Horizon: api.Horizon, Warn: new(scheme.Scheme).SecretWarning, Build: func(set keys.Set) (func(), error) {
			clients := map[string][]keyring.Key{}
			for holder, list := range set {
				clients[holder.Client] = list
			}
			return api.Build(clients)
		}}
		for client, list := range api.Clients {
			group.File[keys.Holder{API: api.Name, Client: client}] = list
		}
		p.Groups = append(p.Groups, group)
	}
	return p
}
