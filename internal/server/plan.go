package server

import (
	"cmp"
	"net"
	"os"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/engine"
	"github.com/postern/postern/internal/watch"
	"github.com/postern/postern/internal/watch/outbound"
)

func (g *Server) plan(c *config.Config, apis *apiSet) engine.Plan {
	plan := engine.Plan{
		TrustedProxies: c.TrustedProxies, Retention: c.Retention, IdentityRetention: c.IdentityRetention, PruneNonces: len(c.APIs) > 0,
		MasterKeys: c.MasterKeys, Verifies: c.Role != config.Deliver, StrictKeys: c.Role != config.Deliver && !c.SkipUnusableKeys,
		Node: cmp.Or(c.NodeName, g.defaultName()), Thresholds: c.Alerts.Thresholds, Channels: g.channels(c.Alerts),
	}
	var all []config.Destination
	for _, s := range c.Sources {
		source := engine.Source{Source: s.Source, Care: s.Care}
		if s.Reconciler.URL != "" {
			source.Watch.Reconcile.Ask = outbound.Reconciler(g.endpoint(s.Reconciler))
		}
		for _, d := range s.Destinations {
			source.Destinations, all = append(source.Destinations, d.Policy), append(all, d)
		}
		plan.Sources = append(plan.Sources, source)
	}
	for name, a := range apis.apis {
		plan.APIs = append(plan.APIs, engine.API{Name: name, Clients: a.Guard.Clients, Horizon: a.RetryHorizon, Build: a.proxy.Guard})
	}
	if c.Role != config.Receive {
		plan.Senders = func() []delivery.Sender { return g.senders.Configure(all) }
	}
	return plan
}

// defaultName tells apart two nodes on one host, and outlasts a restart.
func (g *Server) defaultName() string {
	host, _ := os.Hostname() // The port alone will do.
	_, port, _ := net.SplitHostPort(g.AdminAddr())
	return host + ":" + port
}

func (g *Server) endpoint(e config.Endpoint) outbound.Endpoint {
	return outbound.Endpoint{Client: g.client, URL: e.URL, Keys: e.Keys}
}

func (g *Server) channels(a config.Alerts) (channels []watch.Channel) {
	if a.Webhook.URL != "" {
		channels = append(channels, outbound.Webhook(g.endpoint(a.Webhook)))
	}
	if a.Slack.URL != "" {
		channels = append(channels, outbound.Slack(g.endpoint(a.Slack)))
	}
	if a.Telegram.URL != "" {
		channels = append(channels, outbound.Telegram(g.endpoint(a.Telegram), a.TelegramChat))
	}
	return channels
}
