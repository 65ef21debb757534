package spec

import (
	"fmt"
	"slices"
)

// A Problem is something that Validate found. Its text quotes no value, because any value may be a secret.
type Problem struct {
	Path Path
	Text string
	// Fatal is set if the gateway must not start. Any other problem is a warning.
	Fatal bool
}

// A Path leads from the gateway to one setting.
type Path []Step

// A Step is a setting, or else one member of a list or map.
type Step struct {
	// Setting is the setting's name in the YAML file. It is empty for a member.
	Setting string
	// Index is the member's position, and Name is its name if it has one.
	Index int
	Name  string
}

// KeyMaterial is the step from a key to whichever setting holds its secret or public key.
const KeyMaterial = "material"

// A checker records problems for the setting at its path.
type checker struct {
	path     Path
	role     Role
	problems *[]Problem
}

// at returns the checker of a setting below this one.
func (c checker) at(setting string) checker { return c.then(Step{Setting: setting}) }

// item returns the checker of a member of this setting.
func (c checker) item(index int, name string) checker { return c.then(Step{Index: index, Name: name}) }

func (c checker) then(step Step) checker {
	c.path = append(slices.Clip(c.path), step)
	return c
}

// refusef records a problem that stops any gateway from starting.
func (c checker) refusef(format string, args ...any) { c.record(true, format, args) }

// warnf records a setting that is allowed, but is probably a mistake.
func (c checker) warnf(format string, args ...any) { c.record(false, format, args) }

// refuseInFilef records a mistake that released versions of the library accept. It is an error in the file. In the
// library it is a warning, because a program that starts today must still start.
func (c checker) refuseInFilef(format string, args ...any) { c.record(c.role != Library, format, args) }

func (c checker) record(fatal bool, format string, args []any) {
	*c.problems = append(*c.problems, Problem{Path: c.path, Text: fmt.Sprintf(format, args...), Fatal: fatal})
}
