package console_test

import (
	"net/http"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

func TestEveryAlertHasAPage(t *testing.T) {
	opened := testenv.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "postern.db")))(t)
	s, alerts := newSiteOn(t, opened), testenv.Must(store.Of(opened))(t).Alerts
	s.signIn("operator-token")
	s.register("1042", "25")
	s.pay("7", "1042", "finished", "20")
	s.do(http.StatusSeeOther, "POST /sources/shop/pause", "destination=app")
	full := model.AlertTarget{
		Destination: "app", Keys: []model.AlertKey{{ID: "v1"}}, Event: path.Base(s.link("/events")),
		Payment: testenv.Must(strconv.ParseInt(path.Base(s.link("/payments")), 10, 64))(t),
	}
	reader := s.copy()
	reader.signIn("reader-token")
	offers := map[string]string{
		spec.SignatureFailures:   `href="/rejections?reason=missing_header&amp;source=shop"`,
		spec.DestinationDisabled: "Resume app",
		spec.BacklogGrowing:      `href="/events?destination=app&amp;source=shop&amp;state=pending"`,
		spec.OldKeyInUse:         `href="/keys?source=shop"`,
		spec.SourceSilent:        "/hooks/shop",
		spec.PaymentReview:       "/accept",
		spec.PaymentStuck:        "/settle",
	}
	for _, name := range spec.AlertNames() {
		// An alert that an older version has stored has no target.
		for subject, about := range map[string]model.AlertTarget{"new": full, "old": {}} {
			alert := model.Alert{Name: name, Subject: subject, Source: "shop", About: about, Summary: "<b>bold"}
			alert = testenv.Must(alerts.Fire(t.Context(), alert))(t)[0]
			page := s.page("/alerts/" + alert.ID)
			lacks(t, page, "cannot be shown", "<b>bold")
			if subject == "new" {
				testenv.Contains(t, page, offers[name])
			}
			_, content, _ := strings.Cut(reader.page("/alerts/"+alert.ID), "<main")
			if strings.Contains(content, "<button") {
				t.Errorf("the page of %s offers a button to a read-only token", name)
			}
			testenv.Must(alerts.Resolve(t.Context(), alert))(t)
			testenv.Contains(t, s.page("/alerts/"+alert.ID), "The alert has ended")
		}
	}
	testenv.Contains(t, s.do(http.StatusNotFound, "GET /alerts/alert_X", "").Body.String(), "kept for 30 days")
	testenv.Contains(t, s.page("/alerts"), "Nothing is firing", "No channel is configured")
}

// A count without the clock's error would say that nothing can be recovered, beside the button that recovers them all.
func TestTheClockAlertCountsWithItsError(t *testing.T) {
	opened := testenv.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "postern.db")))(t)
	s, parts := newSiteOn(t, opened), testenv.Must(store.Of(opened))(t)
	s.signIn("operator-token")
	late := model.Rejection{Source: "shop", ReceivedAt: time.Now(), Reason: "stale_timestamp", Header: []byte{}, Body: []byte{}}
	testenv.Must(parts.Rejections.KeepRejections(t.Context(), "shop", []model.Rejection{late}))(t)
	alert := model.Alert{Name: spec.ClockSkew, Subject: "node", Source: "shop", About: model.AlertTarget{ClockError: "10m"}}
	page := s.page("/alerts/" + testenv.Must(parts.Alerts.Fire(t.Context(), alert))(t)[0].ID)
	testenv.Contains(t, page, "with a clock error of <b>10m</b>", "/rejections/recover?clock_error=10m&amp;")
	lacks(t, page, "would be recovered now")
}
