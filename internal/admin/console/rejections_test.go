package console_test

import (
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestRecoveringARequestThatIsGone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.signIn("operator-token")
	s.wantRedirect("POST /rejections/recover?source=shop&id=7", "back=/rejections/7&then=/events", "/events")
	testenv.Contains(t, s.text("/events"), "Nothing was changed, because that request is no longer kept")
	lacks(t, s.text("/rejections/recover?source=shop"), "fix the key")
	s.receive("p1", "waiting")
	testenv.Contains(t, s.text("/rejections/recover?source=shop"), "fix the key")
}
