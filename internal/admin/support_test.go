package admin

import (
	"encoding/json"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

func TestSupportsListsNameWhatExists(t *testing.T) {
	routes := new(Server).routes()
	for name, allowed := range supportParams() {
		i := slices.IndexFunc(routes, func(r route) bool { return r.name == name })
		if i < 0 || !routes[i].isForSupport() || supportFields[routes[i].result] == "" {
			t.Fatalf("%s is not an operation whose answer can be filtered", name)
		}
		for want := range strings.FieldsSeq(allowed) {
			if !slices.ContainsFunc(paramsOf(routes[i]), func(p param) bool { return p.name == want }) {
				t.Errorf("%s has no parameter %s", name, want)
			}
		}
	}
	for owner, fields := range supportFields {
		for field := range strings.FieldsSeq(fields) {
			name, isMasked := strings.CutSuffix(field, "?")
			if found, ok := owner.FieldByName(name); !ok || isMasked && found.Type.Kind() != reflect.String {
				t.Errorf("%s has no field that fits %s", owner, field)
			}
		}
	}
}

func TestSupportSeesNothingThatIsNotListed(t *testing.T) {
	type added struct{ Note string }
	if got := forSupport([]*added{{"hidden"}}); got[0].Note != "" {
		t.Errorf("a type that is not listed shows %+v", got[0])
	}
	status := api.Status{
		Nodes:  []model.Node{{Name: "node-1", MasterKeys: []string{"hidden"}}},
		Alerts: []api.Alert{{Name: "key_expiry", Subject: "hidden", Summary: "hidden", NextStep: "hidden", Clears: "hidden"}},
	}
	shown := string(testenv.Must(json.Marshal(forSupport(status)))(t))
	if strings.Contains(shown, "hidden") || !strings.Contains(shown, "node-1") || !strings.Contains(shown, "key_expiry") {
		t.Errorf("support sees %s", shown)
	}
	testenv.Contains(t, shown, `"subject":"the gateway"`)
	testenv.Contains(t, forSupport(api.Alert{Source: "shop", Subject: "hidden"}).Subject, "source shop")
	if status.Nodes[0].MasterKeys == nil {
		t.Error("the original was changed, and it may be shared")
	}
}

func TestSupportDoesNotReadAFailure(t *testing.T) {
	log := new(testenv.Log)
	s := &Server{parts: Parts{Log: slog.New(slog.NewJSONHandler(log, nil))}}
	if err := s.errorForSupport(errors.New("master key 1f2e")); strings.Contains(err.Error(), "1f2e") {
		t.Errorf("support reads %q", err)
	}
	testenv.Contains(t, log.String(), "1f2e")
}
