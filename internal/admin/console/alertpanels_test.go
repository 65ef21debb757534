package console

import (
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/spec"
)

func TestEveryAlertHasACure(t *testing.T) {
	for _, name := range spec.AlertNames() {
		if len(panelsOf(api.Alert{Name: name})) == 0 {
			t.Errorf("the page of %s has no evidence and no cure; add it to panelsOf", name)
		}
	}
}
