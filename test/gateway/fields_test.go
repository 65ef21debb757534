package gateway_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func verifierOf(t *testing.T, preset string) *scheme.Verifier {
	t.Helper()
	keys := []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(secret)}}
	return testenv.Must(scheme.NewVerifier(testenv.Must(scheme.Preset(preset))(t), keys, scheme.Policy{}))(t)
}

func (c wholeRequest) request() scheme.Request {
	return scheme.Request{
		Method: c.method, URL: "https://pay.example/h?" + c.query, Header: c.header, Body: []byte(c.body), At: time.Now(),
	}
}

func TestHintsNeedTheirKey(t *testing.T) {
	t.Parallel()
	for name, sign := range hintSigners() {
		v := verifierOf(t, name)
		if _, err := v.Verify(t.Context(), sign(secret, "paid").request()); err != nil || !v.Scheme().OnlyHints() {
			t.Errorf("%s: got %v for a genuine hint", name, err)
		}
		if _, err := v.Verify(t.Context(), sign("another key", "paid").request()); (err != nil) != v.Scheme().NeedsKeys() {
			t.Errorf("%s: got %v for another key", name, err)
		}
		sample := scheme.Request{Method: http.MethodPost, URL: "https://pay.example/h", At: time.Now()}
		sample.Body, sample.Header = v.Scheme().Sample("1")
		if _, err := v.Verify(t.Context(), testenv.Must(v.Sign(sample, ""))(t)); err != nil {
			t.Errorf("%s: got %v for the sample", name, err)
		}
	}
}
