package keys

import (
	"fmt"

	"github.com/postern/postern/internal/model"
)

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
