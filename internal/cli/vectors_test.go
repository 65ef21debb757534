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
	Origin                                      string
	PublicKey                                   json.RawMessage `json:"public_key"`
	Now                                         int64
	Headers                                     map[string]string
	Body                                        []byte `json:"body_b64"`
}

func TestProviderVectors(t *testing.T) {
	for _, file := range []string{"vectors.jsonl", "disputed.jsonl"} {
		text := testenv.Must(os.ReadFile("../../verify/presets/testdata/" + file))(t)
		for _, v := range parseVectors(t, text) {
			if v.Origin == "published" {
				t.Errorf("%s/%s is a provider's own example, which we may not publish", v.Provider, v.Case)
			}
			if v.Case == "event-id-changed-v0-still-valid" {
				v.Expect = "reject" // That recipe leaves the event's id unsigned.
			}
			t.Run(v.Provider+"/"+v.Case, v.check)
		}
	}
}

// These are the examples in the providers' own documentation. They are not in the repository.
func TestPublishedProviderVectors(t *testing.T) {
	ran := 0
	for _, v := range parseVectors(t, testenv.Vectors(t, "vectors.jsonl")) {
		if v.Origin == "published" {
			t.Run(v.Provider+"/"+v.Case, v.check)
			ran++
		}
	}
	if ran == 0 {
		t.Error("the file has no published vector")
	}
}

func parseVectors(t *testing.T, text []byte) []vector {
	var vectors []vector
	for line := range bytes.Lines(text) {
		var v vector
		testenv.Check(t, json.Unmarshal(line, &v))
		vectors = append(vectors, v)
	}
	if len(vectors) == 0 {
		t.Fatal("the file has no vector")
	}
	return vectors
}

// request returns the vector as a raw HTTP request.
func (v vector) request() *bytes.Buffer {
	var request bytes.Buffer
	fmt.Fprintf(&request, "%s %s HTTP/1.1\r\n", v.Method, v.URL)
	for name, value := range v.Headers {
		fmt.Fprintf(&request, "%s: %s\r\n", name, value)
	}
	fmt.Fprintf(&request, "\r\n%s", v.Body)
	return &request
}

func (v vector) check(t *testing.T) {
	quote := func(text string) string { return string(testenv.Must(json.Marshal(text))(t)) }
	key := "secret: " + quote(v.Secret)
	if v.PublicKey != nil {
		key = "public_key: " + string(v.PublicKey)
	}
	file := filepath.Join(t.TempDir(), "postern.yaml")
	const yaml = "sources: {s: {provider: %s, public_url: %s, insecure_any_account: true, keys: [{id: k, %s}]}}"
	testenv.Check(t, os.WriteFile(file, fmt.Appendf(nil, yaml, v.Provider, quote(v.URL), key), 0o600))

	var out bytes.Buffer
	args := []string{"verify", "-c", file, "--at", strconv.FormatInt(v.Now, 10), "-"}
	got := cli.Main(args, v.request(), &out, &out)
	if want := map[string]int{"accept": 0, "reject": 1}[v.Expect]; got != want {
		t.Errorf("exit status %d, want %d:\n%s", got, want, &out)
	}
}
