package schema_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/nats-io/nkeys"
	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/checkout"
	"github.com/postern/postern/verify/presets"
)

// write saves a configuration, and returns its path. Files are the names and contents of other files beside it.
func write(t *testing.T, yaml string, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for files = append(files, "postern.yaml", yaml); len(files) > 0; files = files[2:] {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, files[0]), []byte(files[1]), 0o600))
	}
	return filepath.Join(dir, "postern.yaml")
}

func noEnvironment(string) (string, bool) { return "", false }

// validator returns a function that checks YAML against the published schema.
func validator(t *testing.T) func(text string) error {
	checkout.Watch(t)
	var schema jsonschema.Schema
	testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile(schemaFile))(t), &schema))
	resolved := testenv.Must(schema.Resolve(nil))(t)
	return func(text string) error {
		var value map[string]any // YAML of any shape.
		testenv.Check(t, yaml.Unmarshal([]byte(text), &value))
		return resolved.Validate(value)
	}
}

func TestConfigurationsInTheDocsLoad(t *testing.T) {
	validate := validator(t)
	key := testenv.Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	public := testenv.Must(x509.MarshalPKIXPublicKey(key.Public()))(t)
	certFile, keyFile := testenv.NewCA(t).Issue("postern")
	files := []string{
		"client.pem", string(testenv.Must(os.ReadFile(certFile))(t)),
		"client.key", string(testenv.Must(os.ReadFile(keyFile))(t)), "app.key", "a-key",
		"processor.key", "a-secret", "on-call.token", rand.Text(),
		"admin.crt", string(testenv.Must(os.ReadFile(certFile))(t)),
		"admin.key", string(testenv.Must(os.ReadFile(keyFile))(t)), "oidc.secret", "a-secret",
		"master.key", "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=",
		"partner.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})),
		"ca.pem", string(testenv.Must(os.ReadFile(testenv.NewCA(t).File))(t)),
		"postern.creds", string(testenv.Must(testenv.Must(nkeys.CreateUser())(t).Seed())(t)),
	}
	environment := func(name string) (string, bool) {
		for suffix, value := range map[string]string{
			"DATABASE_URL": "postgres://gateway:secret@db/payments", "WEBHOOK_URL": "https://hooks.example/1",
			"BOT_TOKEN": "1:a", "SECRET": apptest.Secret,
			"MASTER_KEY": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=",
		} {
			if strings.HasSuffix(name, suffix) {
				return value, true
			}
		}
		return rand.Text(), true
	}

	examples := map[string]string{}
	for _, page := range append(testenv.Must(filepath.Glob("../../docs/*.md"))(t), "../../README.md") {
		text := testenv.Must(os.ReadFile(page))(t)
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			examples[string(block[1])] = page
		}
	}
	for _, file := range testenv.Must(filepath.Glob("../../deploy/*/postern.yaml"))(t) {
		examples[string(testenv.Must(os.ReadFile(file))(t))] = file
	}
	if len(examples) < 12 {
		t.Errorf("only %d configurations were found", len(examples))
	}
	for text, page := range examples {
		if !regexp.MustCompile(`(?m)^(sources|apis):`).MatchString(text) {
			text += "sources: {shop: {provider: stripe, keys: {id: v1, secret: whsec_1}}}\n"
		}
		if _, err := config.NewLoader(write(t, text, files...), environment).Load(); err != nil {
			t.Errorf("%s: %v", page, err)
		}
		if err := validate(text); err != nil {
			t.Errorf("%s: the schema rejects it: %v", page, err)
		}
	}
}

func TestSchemaAcceptsPresetsAndRejectsMistakes(t *testing.T) {
	validate := validator(t)
	for _, name := range presets.Names() {
		preset := testenv.Must(os.ReadFile("../../verify/presets/" + name + ".yaml"))(t)
		scheme := strings.ReplaceAll(string(preset), "\n", "\n      ")
		if err := validate("sources:\n  shop:\n    keys: stored\n    scheme:\n      " + scheme); err != nil {
			t.Errorf("the preset %s is rejected: %v", name, err)
		}
	}
	for _, mistake := range []string{
		"retension: 30d", "retention: 30", "role: sender", "sources: {shop: {provider: strype, keys: stored}}",
		"sources: {shop: {provider: stripe}}",
		"sources: {shop: {keys: stored, deliver: [{url: a, concurrency: many}]}}",
	} {
		if validate(mistake) == nil {
			t.Errorf("%s passes", mistake)
		}
	}
}
