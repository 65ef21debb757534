package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/verify/presets"
)

const providersIntro = `# Providers

<!-- Generated from verify/presets by "make docs". -->

Name a preset as a source's ` + "`provider`; `postern providers NAME`" + ` prints the same facts. For any other
sender, [write a scheme](schemes.md), where the notation for fields is also explained.

The presets follow each provider's published code and documentation. None has been tried against a
live account. *Weak* marks those that rest on third parties or on inference for a fact that matters.
A status that is not listed is delivered as usual, and is never stale.

*Payments: read* lists what any of a provider's callbacks can say about money that comes in. The outcomes show what each
status means by itself, and include the words of the provider's API. Other fields can change that meaning:
` + "`postern providers NAME --yaml`" + ` prints the exact rules.

*Lookup* says whether Postern can [ask the provider's API](lookups.md), or must. These requests too were tried only against
mock servers. *Lookup needs* lists the settings: ` + "`account`" + ` belongs to the source, and the others to its ` + "`lookup`" + `.

| Preset | Provider | Algorithm | Time window | Evidence | Lookup |
|---|---|---|---|---|---|
`

func TestProviderPageIsCurrent(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "*", `\*`, "[", `\[`).Replace
	var index, sections strings.Builder
	for _, name := range presets.Names() {
		d := testenv.Must(scheme.Preset(name))(t).Describe()
		fmt.Fprintf(&index, "| [%s](#%[1]s) | %s | %s | %s | %s | %s |\n",
			name, d.Title, d.Algorithm, d.Window, map[bool]string{true: "weak"}[d.WeakEvidence != ""], d.Lookup.Summary())
		fmt.Fprintf(&sections, "\n## %s\n\n| | %s |\n|---|---|\n", name, d.Title)
		for _, row := range d.Rows() {
			fmt.Fprintf(&sections, "| %s | %s |\n", row[0], escape(row[1]))
		}
		if d.Notes != nil {
			fmt.Fprintf(&sections, "\n- %s\n", escape(strings.Join(d.Notes, "\n- ")))
		}
		if d.Lookup.Notes != nil {
			fmt.Fprintf(&sections, "\nAbout its lookup:\n\n- %s\n", escape(strings.Join(d.Lookup.Notes, "\n- ")))
		}
	}
	testenv.Generated(t, "../../docs/providers.md", providersIntro+index.String()+sections.String())
}
