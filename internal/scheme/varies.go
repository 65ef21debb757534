package scheme

import (
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/yamlread"
)

func (s *Scheme) readVaries(v yamlread.Value) []path {
	var paths []path
	for _, item := range v.List() {
		for text := range strings.SplitSeq(item.Word(""), "|") {
			p, err := s.parseVarying(strings.TrimSpace(text))
			if err != nil {
				item.Errorf("%v", err)
				break
			}
			paths = append(paths, p)
		}
	}
	return paths
}

func (s *Scheme) parseVarying(text string) (path, error) {
	switch {
	case strings.HasPrefix(text, "header:"):
		return path{}, errors.New("only bodies are compared, so a header need not be listed; remove it")
	case strings.HasSuffix(text, "?"):
		return path{}, errors.New(`any field that varies may be absent; remove the "?"`)
	case strings.Contains(text, stepLast):
		return path{}, errors.New("cannot name the last item alone; write [] for every item")
	case !pathSyntax.MatchString(text):
		return path{}, errors.New("must be a path such as attempt or txs[].confirmations; write several as [a, b]")
	}
	// A path covers everything below it, with or without ".*".
	text = strings.TrimSuffix(text, "."+stepWhole)
	p := path{text: text, steps: pathStep.FindAllString(text, -1)}
	if s.rewrite != nil && s.rewrite.Signed != nil && !slices.ContainsFunc(s.rewrite.Signed, p.covers) &&
		!s.rewrite.Signs(text) {
		return path{}, errors.New("this provider does not sign that field, so it is never compared; remove it")
	}
	return p, nil
}

// covers reports whether name is the path itself or a field below the path.
func (p path) covers(name string) bool {
	rest, ok := strings.CutPrefix(name, p.text)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// varying holds the remaining steps of each path in varies, relative to one place in a JSON document.
type varying [][]string

func newVarying(paths []path) varying {
	var v varying
	for _, p := range paths {
		v = append(v, p.steps)
	}
	return v
}

// below returns the paths that continue through the named member or, for stepEach, through a list's item.
func (v varying) below(step string) varying {
	var rest varying
	for _, steps := range v {
		if len(steps) > 0 && steps[0] == step {
			rest = append(rest, steps[1:])
		}
	}
	return rest
}

// here reports whether this place, and so everything below it, is listed in varies.
func (v varying) here() bool {
	return slices.ContainsFunc(v, func(steps []string) bool { return len(steps) == 0 })
}
