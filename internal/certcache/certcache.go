// Package certcache fetches, checks and keeps the certificates with which a provider signs its callbacks.
//
// The URL of a certificate comes from a request that is not verified yet. The scheme has limited it to the provider's
// own addresses, but a stranger still chooses the rest of it, and how often it is asked for.
package certcache

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/keyring"
)

const (
	// A few fetches may come at once, and then one in each fetchInterval.
	fetchBurst    = 4
	fetchInterval = 10 * time.Second
	fetchTimeout  = 3 * time.Second
	maxBytes      = 64 << 10
	// maxKept is far more than the certificates that a provider has in use at one time.
	maxKept = 16
)

var errThrottled = errors.New("the certificate is not known, and too many were fetched moments ago")

// A Cache holds the certificates that have passed the checks, until they expire. It is safe for concurrent use.
type Cache struct {
	client *http.Client
	roots  *x509.CertPool
	names  []string

	limit   *rate.Limiter
	fetches singleflight.Group

	mu   sync.Mutex
	kept []certificate
}

// New returns a cache of certificates that are issued to one of the names, by an authority that the system trusts.
func New(names []string) *Cache { return newCache(names, httpclient.New().Transport, nil) }

func newCache(names []string, transport http.RoundTripper, roots *x509.CertPool) *Cache {
	client := httpclient.New()
	client.Transport, client.Timeout = transport, fetchTimeout
	return &Cache{client: client, roots: roots, names: names, limit: rate.NewLimiter(rate.Every(fetchInterval), fetchBurst)}
}

// Known returns the keys of the certificates that have been fetched and have not expired.
func (c *Cache) Known() (keys []keyring.PublicKey) {
	for _, kept := range c.valid() {
		keys = append(keys, kept.key())
	}
	return keys
}

// Fetch returns the key of the certificate at url. After an error it is not known whether the provider has such a key.
func (c *Cache) Fetch(ctx context.Context, url string) (keyring.PublicKey, error) {
	// Other requests may be waiting for the same fetch, so it goes on if this one ends.
	detached := context.WithoutCancel(ctx)
	select {
	case result := <-c.fetches.DoChan(url, func() (any, error) { return c.load(detached, url) }):
		if result.Err != nil {
			return keyring.PublicKey{}, result.Err
		}
		loaded, _ := result.Val.(certificate)
		return loaded.key(), nil
	case <-ctx.Done():
		return keyring.PublicKey{}, fmt.Errorf("wait for the certificate: %w", ctx.Err())
	}
}

func (c *Cache) load(ctx context.Context, url string) (certificate, error) {
	for _, kept := range c.valid() {
		if kept.url == url {
			return kept, nil
		}
	}
	if !c.limit.Allow() {
		return certificate{}, errThrottled
	}
	text, err := c.download(ctx, url)
	if err != nil {
		return certificate{}, fmt.Errorf("fetch the certificate: %w", err)
	}
	fetched, err := check(text, c.names, c.roots)
	if err != nil {
		return certificate{}, fmt.Errorf("check the certificate: %w", err)
	}
	fetched.url = url
	c.keep(fetched)
	return fetched, nil
}

func (c *Cache) download(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, httpclient.WithoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d", response.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	if len(text) > maxBytes {
		return nil, errors.New("the answer is over 64 KiB")
	}
	return text, err
}

// keep never drops a valid certificate. It holds each one once, so that many URLs for one certificate cannot fill the cache.
func (c *Cache) keep(fetched certificate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isKept := slices.ContainsFunc(c.kept, func(kept certificate) bool { return kept.leaf.Equal(fetched.leaf) })
	if !isKept && len(c.kept) < maxKept {
		c.kept = append(c.kept, fetched)
	}
}

// valid drops the certificates that have expired, and returns the others.
func (c *Cache) valid() []certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.kept = slices.DeleteFunc(c.kept, func(kept certificate) bool { return now.After(kept.expires) })
	return slices.Clone(c.kept)
}
