package scenario

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

//go:embed providers/*.yaml
var files embed.FS

// A provider holds one file of providers/. README.md there explains the fields.
type provider struct {
	name string

	Like             string
	Amount, Currency string
	Coins            []values
	AnyCurrency      bool `yaml:"any_currency"`
	Decimals         map[string]int32
	Fiat, Crypto     values

	Form       bool
	Body       string
	Headers    values
	Parts      values
	Callbacks  map[string]values
	Scenarios  map[string][]string
	Impossible map[string]string
}

// Providers lists the presets that have scenarios.
func Providers() (names []string) {
	entries, _ := files.ReadDir("providers") // The folder is embedded.
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	slices.Sort(names)
	return names
}

// Of lists the scenarios that a preset has.
func Of(preset string) []string {
	p, err := loadProvider(preset)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(Names(), func(name string) bool { return name != shuffled && p.Scenarios[name] == nil })
}

func loadProvider(name string) (*provider, error) {
	text, err := files.ReadFile("providers/" + name + ".yaml")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, wrong("scenario", "needs a source whose provider is one of %s", strings.Join(Providers(), ", "))
	}
	p := new(provider)
	if err == nil {
		err = p.read(text)
	}
	if err == nil && p.Like != "" {
		if p, err = loadProvider(p.Like); err == nil {
			err = p.read(text)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the scenarios of %s: %w", name, err)
	}
	p.name = name
	return p, nil
}

func (p *provider) read(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	return decoder.Decode(p)
}
