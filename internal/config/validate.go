package config

import (
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// validate records the problems that spec finds in g, each at its place in the file.
func validate(g *spec.Gateway, top yamlread.Value) { record(spec.Validate(g), top) }

// checkRenames compares the former names in the file with the names in the store.
func (l *Loader) checkRenames(c *Config, top yamlread.Value) {
	if l.StoredNames == nil || !c.HasRenames() || top.Failed() {
		return
	}
	stored, err := l.StoredNames(c.Store)
	if err != nil {
		field(top, "store").Warnf("could not be read, so renamed_from was not checked: %v", err)
		return
	}
	record(c.CheckRenames(stored), top)
}

func record(problems []spec.Problem, top yamlread.Value) {
	for _, problem := range problems {
		v := locate(top, problem.Path)
		isItem := problem.Path[len(problem.Path)-1].Setting == ""
		switch {
		case v.Failed() && !isItem:
			// The setting could not be read, so this problem only follows from an earlier one.
		case problem.Fatal:
			v.Errorf("%s", problem.Text)
		default:
			v.Warnf("%s", problem.Text)
		}
	}
}

// locate returns the value at the end of a path. If the file does not have that value, the result is absent, and has
// the line of the nearest value that the file has.
func locate(v yamlread.Value, path spec.Path) yamlread.Value {
	var parent string
	for _, step := range path {
		isItem := step.Setting == ""
		switch {
		case !v.IsMap() && !isItem && v.Failed():
			return v // It should have been a map, and that is reported already.
		case step.Setting == "headers":
			// The next step tells whether the header is in headers or in headers_file.
		case parent == "headers":
			v = locateHeader(v, step.Name)
		case step.Setting == spec.KeyMaterial:
			v, _ = keyMaterial(v)
		case !isItem && field(v, step.Setting+"_file").Present():
			v = field(v, step.Setting+"_file")
		case !isItem:
			v = field(v, step.Setting)
		case parent == "sources", parent == "apis", parent == "clients", parent == "tolerance_by_type", parent == "where":
			v = field(v, step.Name)
		case step.Index < len(v.List()):
			v = v.List()[step.Index]
		}
		parent = step.Setting
	}
	return v
}

// field returns one member of a map, present or not. It records no error if v is not a map.
func field(v yamlread.Value, name string) yamlread.Value {
	if v.IsMap() {
		for _, entry := range v.Entries() {
			if entry.Name == name {
				return entry.Value
			}
		}
	}
	return yamlread.Object{Value: v}.Get(name)
}
