package keys

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

// A Guard checks the keys of an API's clients, and returns the function that makes the API use them.
type Guard func(clients map[string][]keyring.Key) (use func(), err error)

// A keySet has the keys of some holders, oldest first.
type keySet map[Holder][]keyring.Key

// A consumer is one source's verifier or one API's guard.
type consumer struct {
	// file has the configuration's keys, and an entry for every holder.
	file keySet
	// retryHorizon is how long a sender may keep using a key that it has replaced.
	retryHorizon time.Duration
	// publicOnly is set if the sender signs with a private key.
	publicOnly bool
	// warn describes a likely mistake in a usable secret, or returns "".
	warn func(keyring.Secret) string
	// build checks keys, and returns the function that starts using them.
	build func(keySet) (use func(), err error)
}

// A setup is what a ring derives from one configuration.
type setup struct {
	// gateway is a copy of the configuration. Its verifiers are replaced whenever the keys change.
	gateway   spec.Gateway
	masters   []masterKey
	consumers []consumer
	// owners has the store's name for each configured holder.
	owners map[Holder]model.KeyOwner
	// replaced has the latest replacement of each source that has had one, also in an earlier setup.
	replaced map[string]Replacement
}

func newSetup(g *spec.Gateway, guards map[string]Guard) (*setup, error) {
	masters, err := masterKeysOf(g)
	if err != nil {
		return nil, err
	}
	s := &setup{gateway: *g, masters: masters, owners: map[Holder]model.KeyOwner{}}
	s.gateway.Sources = slices.Clone(g.Sources)
	for i := range s.gateway.Sources {
		s.consumers = append(s.consumers, sourceConsumer(&s.gateway.Sources[i]))
	}
	for _, api := range g.ServedAPIs() {
		s.consumers = append(s.consumers, apiConsumer(api, guards[api.Name]))
	}
	return s, nil
}

func sourceConsumer(s *spec.Source) consumer {
	holder, configured := Holder{Source: s.Name}, s.Verifier
	return consumer{
		file: keySet{holder: s.UsedKeys()}, retryHorizon: s.RetryHorizon,
		publicOnly: !s.Scheme.TakesSecret(), warn: s.Scheme.SecretWarning,
		build: func(set keySet) (func(), error) {
			if len(set[holder]) > 0 && !s.Scheme.HasProof() {
				return nil, errors.New("this provider signs nothing, so it has no use for a key")
			}
			verifier, err := configured.WithKeys(set[holder])
			return func() { s.Verifier = verifier }, err
		},
	}
}

func apiConsumer(api spec.API, guard Guard) consumer {
	c := consumer{file: keySet{}, retryHorizon: api.RetryHorizon, warn: new(scheme.Scheme).SecretWarning}
	for client, list := range api.Guard.Clients {
		c.file[Holder{API: api.Name, Client: client}] = list
	}
	c.build = func(set keySet) (func(), error) {
		clients := map[string][]keyring.Key{}
		for holder, list := range set {
			clients[holder.Client] = list
		}
		return guard(clients)
	}
	return c
}

// A candidate is a setup that is checked against the stored keys before it is used. It is a [model.KeyCheck].
type candidate struct {
	setup *setup
	// strict refuses the setup if a stored key cannot be used.
	strict bool

	// Check sets these.
	view     *view
	uses     []func()
	warnings []string
}

// Refs records the store's name for each holder, and returns the configuration's keys.
func (c *candidate) Refs(sources map[string]model.KeyOwner) (refs []model.KeyRef) {
	for _, g := range c.setup.consumers {
		for holder, keys := range g.file {
			owner := sources[holder.Source]
			if holder.Source == "" {
				owner = model.ClientOwner(holder.API, holder.Client)
			}
			c.setup.owners[holder] = owner
			for _, k := range keys {
				refs = append(refs, model.KeyRef{Owner: owner, ID: k.ID})
			}
		}
	}
	return refs
}

// Check builds the verifiers and guards, and changes nothing that is running.
func (c *candidate) Check(snapshot model.KeySnapshot) (err error) {
	c.view, c.warnings = c.setup.view(snapshot), nil
	c.uses, err = c.view.build()
	if err != nil {
		return err
	}
	for _, e := range c.view.all() {
		if warning := c.view.warningFor(e); warning != "" {
			c.warnings = append(c.warnings, warning)
		}
		if e.problem == nil || c.setup.owners[e.holder] == "" {
			continue
		}
		text := fmt.Sprintf("%s: the stored key %q cannot be used: %v", e.holder, e.ID, e.problem)
		if c.strict {
			return model.Refusal(text + "; fix that, or set skip_unusable_keys: true " +
				"(in the library, SkipUnusableKeys) to start without it, and retire it")
		}
		c.warnings = append(c.warnings, text)
	}
	return nil
}
