// Package spec describes what a gateway is to do. Package config builds that description from the YAML file, and the
// library builds it from Go values. Both check it with [Validate], and all other packages read it.
//
// Start at [Gateway]. A value must not be changed once it is in use.
package spec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/keyring"
)

// A Gateway is the whole description of one node.
type Gateway struct {
	Role Role
	// NodeName names this node in the status and in alerts.
	NodeName       string
	Sources        []Source
	APIs           []API
	Alerts         Alerts
	TrustedProxies []netip.Prefix
	// ClientIPHeader is where those proxies name a request's sender. It is empty for X-Forwarded-For.
	ClientIPHeader string
	// ProxyProtocol lets those proxies name a connection's sender in a PROXY header.
	ProxyProtocol bool
	// AdminProxies is for the admin address, to which the three settings above do not apply.
	AdminProxies Proxies
	// OIDC is nil if only tokens open the console.
	OIDC *OIDC

	// The first master key encrypts the stored keys, and each of them decrypts.
	MasterKeys []keyring.Secret
	// SkipUnusableKeys lets the node start although it cannot use a stored key.
	SkipUnusableKeys bool
	// EncryptPayloads encrypts new payloads under the master key, and converts the old ones.
	EncryptPayloads bool
	// LostMasterKeys are fingerprints. The node starts although it cannot decrypt the payloads under those keys.
	LostMasterKeys []string
	// Offline is set if the sources' lookups have been left out. Such a gateway must not run.
	Offline bool

	Retention time.Duration
	// IdentityRetention is 0 to keep dedupe keys for ever.
	IdentityRetention time.Duration
	ShutdownTimeout   time.Duration
}

// DefaultGateway returns a gateway that has no sources yet.
func DefaultGateway() Gateway {
	const day = 24 * time.Hour
	return Gateway{Role: All, Alerts: defaultAlerts(), Retention: 30 * day, ShutdownTimeout: 10 * time.Second}
}

// A Role is the part of the work that a node does.
type Role string

// The roles. A node that receives callbacks also serves the APIs.
const (
	All     Role = "all"
	Receive Role = "receive"
	Deliver Role = "deliver"
	// Library is a gateway inside a Go program. It delivers, and it receives if the program mounts its handler.
	Library Role = "library"
)

// Source returns the source with that name, or nil.
func (g *Gateway) Source(name string) *Source {
	for i := range g.Sources {
		if g.Sources[i].Name == name {
			return &g.Sources[i]
		}
	}
	return nil
}

// Destination returns the destination of a route, or nil.
func (g *Gateway) Destination(route model.Route) *Destination {
	if s := g.Source(route.Source); s != nil {
		for i := range s.Destinations {
			if s.Destinations[i].Name == route.Destination {
				return &s.Destinations[i]
			}
		}
	}
	return nil
}

// Endpoints returns the services that the gateway posts to. Some may have no HTTP URL.
func (g *Gateway) Endpoints() []Endpoint {
	all := []Endpoint{g.Alerts.Webhook, g.Alerts.Slack, g.Alerts.Telegram}
	for _, s := range g.Sources {
		all = append(all, s.Reconcile.Endpoint)
		for _, d := range s.Destinations {
			all = append(all, d.Endpoint())
		}
	}
	return all
}

// API returns the API with that name, or nil.
func (g *Gateway) API(name string) *API {
	for i := range g.APIs {
		if g.APIs[i].Name == name {
			return &g.APIs[i]
		}
	}
	return nil
}

// ServedAPIs returns the APIs that this node serves.
func (g *Gateway) ServedAPIs() []API {
	if g.Role == Deliver {
		return nil
	}
	return g.APIs
}

// BuildVerifiers sets each source's Verifier. Call it once Validate has found no error.
func (g *Gateway) BuildVerifiers() (err error) {
	for i, s := range g.Sources {
		g.Sources[i].Verifier, err = scheme.NewVerifier(s.Scheme, s.Keys, s.Policy)
		if err != nil {
			return fmt.Errorf("source %q: %w", s.Name, err)
		}
	}
	return nil
}

// DecodeMasterKey returns the 32 bytes of a master key.
func DecodeMasterKey(secret keyring.Secret) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(secret.Reveal()))
	if err != nil || len(key) != 32 {
		return nil, errors.New(`must be 32 bytes in base64; make one with "openssl rand -base64 32"`)
	}
	return key, nil
}
