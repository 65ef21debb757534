package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/testenv"
)

const keyInFile = "sources: {shop: {provider: stripe, keys: [{id: v1, secret_file: key}]}}"

// watched returns a loader that has loaded a configuration, and a function that writes a file beside it in place.
func watched(t *testing.T, yaml string, files ...string) (*config.Loader, func(name, text string)) {
	file := write(t, yaml, files...)
	loader := config.NewLoader(file, lookup)
	testenv.Must(loader.Load())(t)
	return loader, func(name, text string) {
		testenv.Check(t, os.WriteFile(filepath.Join(filepath.Dir(file), name), []byte(text), 0o600))
	}
}

// pollsUntilChanged returns 0 if the loader finds no change.
func pollsUntilChanged(loader *config.Loader) int {
	for polls := 1; polls < 3*config.UnfinishedPolls; polls++ {
		if loader.Changed() {
			return polls
		}
	}
	return 0
}

func TestHalfWrittenFileIsGivenTime(t *testing.T) {
	for text, want := range map[string]int{
		"whsec_ne": config.UnfinishedPolls + 1, "whsec_new\n": 2, "whsec_longer_than_before": 2, "": 2,
	} {
		loader, save := watched(t, keyInFile, "key", "whsec_before\n")
		told := 0
		loader.Unfinished = func(string) { told++ }
		save("key", text)
		if got := pollsUntilChanged(loader); got != want || (told == 1) != (want > 2) {
			t.Errorf("%q: the change came after %d polls, want %d; it was called unfinished %d times", text, got, want, told)
		}
	}
}

func TestReloadTakesWhatHadSettled(t *testing.T) {
	loader, save := watched(t, keyInFile, "key", "one\n")
	for _, text := range []string{"two\n", "three\n"} {
		save("key", text)
		pollsUntilChanged(loader)
		save("key", "th")
		if got := testenv.Must(loader.Load())(t).Sources[0].Keys[0].Secret.Reveal(); got != strings.TrimSpace(text) {
			t.Errorf("the secret is %q, want %q", got, text)
		}
	}
}

func TestLoginsAndURLsComeFromFiles(t *testing.T) {
	const yaml = `
alerts: {webhook: {url_file: url, insecure_unsigned: true}}
sources:
  shop:
    provider: fireblocks
    insecure_any_account: true
    keys: {id: set, jwks_url_file: url}
    reconcile: {url_file: url, insecure_unsigned: true}
    deliver:
      - name: app
        url_file: url
        insecure_unsigned: true
        oauth2: {token_url: "https://login.example", client_id_file: word, client_secret: s, params_file: {assertion: word}}
      - {name: nats, url_file: broker}
      - {name: kafka, url: "kafka://127.0.0.1/a", sasl: plain, username_file: word, password_file: word}
`
	loader, save := watched(t, yaml, "url", "https://a.example/old", "word", "old", "broker", "nats://old@127.0.0.1/a")
	const url = "https://a.example/new"
	save("url", url+"\r\n")
	save("word", "new\n")
	save("broker", "nats://new@127.0.0.1/a\n")
	if pollsUntilChanged(loader) == 0 {
		t.Fatal("the change was not noticed")
	}
	c := testenv.Must(loader.Load())(t)
	to := c.Sources[0].Destinations
	for i, got := range []string{
		c.Alerts.Webhook.URL, c.Sources[0].Reconcile.Endpoint.URL, to[0].URL, to[0].Auth.OAuth2.ClientID,
		to[0].Auth.OAuth2.Params["assertion"], to[1].Broker.Login.Token.Reveal(), to[2].Broker.Login.Username,
	} {
		if got != url && got != "new" {
			t.Errorf("value %d is %q", i, got)
		}
	}
	if c.KeySets[url] != c.Sources[0].Keys[0].Set {
		t.Error("the key does not use the new JWKS")
	}

	save("url", "hunter2\n")
	pollsUntilChanged(loader)
	_, err := loader.Load()
	if err == nil || strings.Count(err.Error(), "url_file: must start with") != 4 || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("want four errors about url_file, without its text: %v", err)
	}
}
