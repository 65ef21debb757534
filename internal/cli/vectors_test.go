package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/postern/postern/internal/cli"
	"github.com/postern/postern/internal/testenv"
)

type vector struct {
	Provider, Case, Secret, Method, URL, Expect string
	PublicKey                                   json.RawMessage `json:"public_key"`
	Now                                         int64
	Headers                                     map[string]string
	Body                                        []byte `json:"body_b64"`
}

func TestProviderVectors(t *testing.T) {
	for _, file := range []string{"vectors.jsonl", "disputed.jsonl"} {
		for line := range bytes.Lines(testenv.Vectors(t, file)) {
			var v vector
			testenv.Check(t, json.Unmarshal(line, &v))
			if v.Case == "event-id-changed-v0-still-valid" {
				v.Expect = "reject" // That recipe leaves the event's id unsigned.
			}
			t.Run(v.Provider+"/"+v.Case, v.check)
		}
	}
}

func (v vector) check(t *testing.T) {
	quote := func(text string) string { return string(testenv.Must(json.Marshal(text))(t)) }
	key := "secret: " + quote(v.Secret)
	if v.PublicKey != nil {
		key = "public_key: " + string(v.PublicKey)
	}
	file := filepath.Join(t.TempDir(), "postern.yaml")
	testenv.Check(t, os.WriteFile(file, fmt.Appendf(nil, "sources: {s: {provider: %s, public_url: %s, insecure_any_account: true, keys: [{id: k, %s}]}}",
		v.Provider, quote(v.URL), key), 0o600))

	var request, out bytes.Buffer
	fmt.Fprintf(&request, "%s %s HTTP/1.1\r\n", v.Method, v.URL)
	for name, value := range v.Headers {
		fmt.Fprintf(&request, "%s: %s\r\n", name, value)
	}
	fmt.Fprintf(&request, "\r\n%s", v.Body)
	got := cli.Main([]string{"verify", "-c", file, "--at", strconv.FormatInt(v.Now, 10), "-"}, &request, &out, &out)
	if want := map[string]int{"accept": 0, "reject": 1}[v.Expect]; got != want {
		t.Errorf("exit status %d, want %d:\n%s", got, want, &out)
	}
}
