package scheme

import "strings"

// A LookupDescription says what a provider's API can do for a source, and what it needs.
type LookupDescription struct {
	// Available is set if the scheme describes the API. Required is set if callbacks alone cannot say "paid".
	Available bool `json:"available"`
	Required  bool `json:"required"`
	// Sync is set if the API can list payments.
	Sync bool `json:"sync"`
	// URL is empty if each user runs a server of their own.
	URL string `json:"url,omitempty"`
	// Needs lists what a source must set. All but account go into its lookup.
	Needs []string `json:"needs,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// DescribeLookup returns the part of the scheme's description that is about its provider's API.
func (s *Scheme) DescribeLookup() LookupDescription {
	d := LookupDescription{Available: s.API != nil, Required: s.hint}
	if s.API == nil {
		return d
	}
	d.Sync, d.Notes = s.API.List != nil, s.API.Notes
	if s.API.URL == nil {
		d.Needs = append(d.Needs, "url")
	} else {
		d.URL = s.API.URL.String()
	}
	for _, credential := range []string{"api_key", "api_secret"} {
		if s.API.Needs(credential) {
			d.Needs = append(d.Needs, credential)
		}
	}
	if s.API.Needs("account") && !s.NamesAccount() {
		d.Needs = append(d.Needs, "account")
	}
	return d
}

// Summary returns a few words for a table of presets. It is empty if there is no lookup.
func (d LookupDescription) Summary() string {
	switch {
	case d.Required:
		return "required"
	case d.Sync:
		return "optional, sync"
	case d.Available:
		return "optional"
	}
	return ""
}

func (d LookupDescription) rows() [][2]string {
	use, sync := "optional", "no, the API cannot list payments"
	switch {
	case !d.Available && d.Required:
		return [][2]string{{"Lookup", "required, and you must describe the API yourself"}}
	case !d.Available:
		return [][2]string{{"Lookup", "none"}}
	case d.Required:
		use, sync = "required, because a callback is only a hint", "no"
	case d.Sync:
		sync = "yes"
	}
	return [][2]string{{"Lookup", use}, {"Lookup needs", strings.Join(d.Needs, ", ")}, {"Lookup address", d.URL}, {"Sync", sync}}
}
