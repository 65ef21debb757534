package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern/postern/internal/certcache"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// A Loader reads one configuration file, at start and at each reload. It is not safe for concurrent use.
type Loader struct {
	// Extra, unless it is nil, returns YAML for sources to run in addition to those in the file.
	Extra func() string
	// Adjust, unless it is nil, may change each configuration that is loaded.
	Adjust func(*Config)
	// Offline leaves out the sources' lookups, for a command that neither asks a provider nor needs its API key.
	Offline bool
	// StoredNames, unless it is nil, reads the names in a store, to check renamed_from. A gateway checks that by itself.
	StoredNames func(store string) (model.StoredNames, error)

	file string
	env  func(string) (string, bool)
	watcher
	// keySets and certificates outlive a load, so that a reload keeps their caches.
	keySets      map[string]*keyring.KeySet
	certificates map[string]*certcache.Cache
}

// NewLoader returns a loader that looks up ${NAME} with env.
func NewLoader(file string, env func(string) (string, bool)) *Loader {
	return &Loader{file: file, env: env, keySets: map[string]*keyring.KeySet{}, certificates: map[string]*certcache.Cache{}}
}

// Load reads the configuration and every file that it names. It writes nothing.
// Problems in the file are returned as [yamlread.Problems].
func (l *Loader) Load() (*Config, error) {
	doc, top, err := l.parse()
	if err != nil {
		return nil, err
	}
	c := l.readConfig(top)
	l.checkRenames(c, top)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	c.Warnings = doc.Warnings()
	if l.Extra != nil {
		if err := l.addExtraSources(c); err != nil {
			return nil, err
		}
	}
	if l.Adjust != nil {
		l.Adjust(c)
	}
	return c, c.BuildVerifiers()
}

// CheckWithoutSecrets is like Load, but passes over the values whose variables or files are not there, and lists them.
// It returns no configuration, because one with such holes must not run.
func (l *Loader) CheckWithoutSecrets() (warnings, unchecked yamlread.Problems, err error) {
	doc, top, err := l.parse()
	if err != nil {
		return nil, nil, err
	}
	doc.SkipUnavailable()
	l.readConfig(top)
	return doc.Warnings(), doc.Skipped(), doc.Err()
}

func (l *Loader) addExtraSources(c *Config) error {
	text := "sources:\n " + strings.ReplaceAll(l.Extra(), "\n", "\n ")
	doc, top, err := yamlread.Parse("extra sources", []byte(text), nil)
	if err != nil {
		return err
	}
	extra := spec.DefaultGateway()
	extra.Sources = l.readSources(field(top, "sources"))
	validate(&extra, top)
	c.Sources = append(c.Sources, extra.Sources...)
	return doc.Err()
}

// LoadAdmin reads only what is needed to call the admin API, so that an operator's shell needs none of the providers'
// secrets. A given token that is not empty replaces the file's token.
func (l *Loader) LoadAdmin(given keyring.Secret) (Admin, error) {
	doc, top, err := l.parse()
	if err != nil {
		return Admin{}, err
	}
	o := top.Object(topFields()...)
	if given.Reveal() != "" {
		admin := l.readAdminListener(o)
		admin.token = given.Reveal()
		return admin, doc.Err()
	}
	admin := l.readAdmin(o)
	return admin, doc.Err()
}

func (l *Loader) parse() (*yamlread.Document, yamlread.Value, error) {
	l.beginLoad()
	text, err := l.read(l.file)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf(`%s does not exist; write one with "postern init", or name yours with -c`, l.file)
	}
	if err != nil {
		return nil, yamlread.Value{}, err
	}
	return yamlread.Parse(l.file, text, l.env)
}

func (l *Loader) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(l.file), name)
}

// readFile returns the text of the file that v names.
func (l *Loader) readFile(v yamlread.Value) string {
	name := v.Word("")
	if name == "" {
		return ""
	}
	raw, err := l.read(l.path(name))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		// The name is left out: it may be a secret given under the wrong field.
		v.Unavailable("cannot read the file: "+pathErr.Err.Error(), "a relative path starts at the configuration's folder")
		return ""
	}
	text := FileText(raw)
	switch strings.TrimSpace(text) {
	case "":
		v.Errorf("the file is empty")
	case "<no value>": // Anyone could sign callbacks, or sign in, with this as the secret.
		v.Errorf(`the file says "<no value>", as a template does for a missing key; check the template that writes it`)
	}
	return text
}

// FileText drops what editors add: a byte order mark and final line endings.
func FileText(raw []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // Decoders replace what they cannot read.
	return strings.TrimRight(string(text), "\r\n")
}
