package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/scenario"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/spec"
)

const demoPause = 300 * time.Millisecond

// isolateDemo moves a configuration to a store in dir, and away from all that a real gateway keeps.
func isolateDemo(c *config.Config, dir string) {
	if _, err := os.Stat(c.Store); err == nil || pgurl.Is(c.Store) {
		cutOff(c)
	}
	c.Store, c.ReplayCache, c.Role = filepath.Join(dir, "postern.db"), "", spec.All
}

// cutOff is for a configuration that has been used, and so may be a real gateway's.
func cutOff(c *config.Config) {
	// The demo would acknowledge real requests, and lose them.
	c.Listen, c.APIs = "127.0.0.1:0", nil
	// A real app would book the made-up payments, and someone would be woken by the made-up alerts.
	for i := range c.Sources {
		if source := &c.Sources[i]; source.Name != demoSource {
			source.Destinations, source.Reconcile = nil, spec.Reconcile{}
		}
	}
	c.Alerts.Webhook, c.Alerts.Slack, c.Alerts.Telegram = spec.Endpoint{}, spec.Endpoint{}, spec.Endpoint{}
}

// playDemo posts real requests to each source that it can sign for.
func playDemo(ctx context.Context, out io.Writer, g *server.Server) {
	c := g.Config()
	for i := range c.Sources {
		source := &c.Sources[i]
		if source.Name == demoSource {
			continue
		}
		err := playSource(ctx, out, c, source, sourceURL(c, g.Addr(), source.Name))
		if err != nil && ctx.Err() == nil {
			fmt.Fprintf(out, "No demo for %s: %v\n", source.Name, err)
		}
	}
}

func playSource(ctx context.Context, out io.Writer, c *config.Config, source *spec.Source, target string) error {
	sign := func(id string, age time.Duration) (scheme.Request, error) {
		sample, err := scenario.Sample(source.Scheme, source.Policy.Expect, id)
		if err != nil {
			return scheme.Request{}, err
		}
		return signFor(source, target, sample.Request(time.Now().Add(-age)), "")
	}
	id := rand.Text()[:10]
	first, err := sign(id, 2*time.Second)
	if err != nil {
		return err
	}
	retry, _ := sign(id, 0) // These cannot fail where the first did not.
	second, _ := sign(rand.Text()[:10], 0)
	late, _ := sign(rand.Text()[:10], time.Hour)
	forged := first
	forged.Body = slices.Clone(first.Body)
	if digit := slices.IndexFunc(forged.Body, func(b byte) bool { return '1' <= b && b <= '8' }); digit >= 0 {
		forged.Body[digit]++
	}

	type scene struct {
		caption string
		request scheme.Request
	}
	scenes := []scene{
		{"a new event", first}, {"the provider retries it", retry}, {"someone replays the first request", first},
		{"another event", second},
	}
	if source.Scheme.DetectsChanges() {
		scenes = append(scenes, scene{"someone alters the body", forged})
	}
	if source.Verifier.Tolerance() > 0 {
		scenes = append(scenes, scene{"a request that was signed an hour ago", late})
	}
	for _, scene := range scenes {
		fmt.Fprintf(out, "# %s\n", scene.caption)
		if err := post(ctx, c, target, scene.request); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(demoPause):
		}
	}
	return nil
}
