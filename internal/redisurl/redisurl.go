// Package redisurl reads the URL of a Redis server or its sentinels, and connects to it.
// The nonce store and the replay cache share it. Its errors never show a password.
package redisurl

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"
)

// askSentinelsEvery limits how long a client stays with an old master if it misses the announcement of a failover.
const askSentinelsEvery = 5 * time.Second

var errMalformed = errors.New("must be a URL such as redis://127.0.0.1:6379, " +
	"with any of @ : / ? # % & + ; in a password percent-encoded")

// Parse returns the options of a client that pipelines on one connection to each server, and never repeats a command.
// An error's text is written to follow a setting's name, as in "must be a URL".
func Parse(rawURL string, dialTimeout time.Duration) (valkey.ClientOption, error) {
	// The libraries' own errors would quote the password.
	options, err := valkey.ParseURL(rawURL)
	if err != nil {
		return valkey.ClientOption{}, errMalformed
	}
	u, err := url.Parse(rawURL)
	if err != nil || hasBrokenPassword(u) {
		return valkey.ClientOption{}, errMalformed
	}

	sentinel := &options.Sentinel
	sentinel.Username = u.Query().Get("sentinel_username")
	sentinel.Password = u.Query().Get("sentinel_password")
	if sentinel.MasterSet == "" && (sentinel.Username != "" || sentinel.Password != "") {
		return valkey.ClientOption{}, errors.New("must have master_set, " +
			"since it has sentinel_username or sentinel_password")
	}
	sentinel.TopologyRefreshInterval = askSentinelsEvery
	sentinel.Dialer.Timeout = dialTimeout
	sentinel.TLSConfig = options.TLSConfig

	options.Dialer.Timeout = dialTimeout
	if options.TLSConfig != nil {
		options.DialCtxFn = dialTLS
	}
	options.DisableCache = true
	options.DisableRetry = true
	options.AlwaysPipelining = true
	options.PipelineMultiplex = -1
	return options, nil
}

// WithoutLogin returns a valid URL without its users and passwords. It is the same for URLs that lead to the same keys
// in the same way.
func WithoutLogin(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	query := u.Query()
	query.Del("sentinel_username")
	query.Del("sentinel_password")
	u.User, u.RawQuery = nil, query.Encode()
	return u.String()
}

// hasBrokenPassword detects a password that was split in two by a character that is not percent-encoded. Part of that
// password could be parsed as the host, and errors show the host.
func hasBrokenPassword(u *url.URL) bool {
	if strings.Contains(u.Fragment, "@") {
		return true
	}
	query, err := url.ParseQuery(u.RawQuery)
	for name := range query {
		if strings.Contains(name, "@") {
			return true
		}
	}
	return strings.Contains(u.RawQuery, "sentinel_password=") && (err != nil || u.Fragment != "")
}

// Connect returns a client that is connected, or nil and an error.
func Connect(options valkey.ClientOption) (valkey.Client, error) {
	client, err := valkey.NewClient(options)
	if err == nil {
		return client, nil
	}
	if client != nil {
		client.Close()
	}
	if options.Sentinel.MasterSet == "" {
		return nil, err
	}
	// The server's answer does not say whether a sentinel or the master gave it.
	switch code, _, _ := strings.Cut(err.Error(), " "); code {
	case "NOAUTH", "WRONGPASS":
		return nil, fmt.Errorf("%w (the URL's user and password are for the master; "+
			"sentinel_username and sentinel_password are for the sentinels)", err)
	case "NOPERM":
		return nil, fmt.Errorf("%w (the master's user needs ROLE; "+
			"the sentinels' user needs SENTINEL and SUBSCRIBE)", err)
	default:
		return nil, err
	}
}
