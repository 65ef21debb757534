package console_test

import (
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestACountNamesTheMessagesThatItsListLeavesOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.signIn("operator-token")
	s.pay("p1", "1042", "finished", "20")
	s.page("/payments") // This reads the event into its payment.
	lacks(t, s.text("/events?source=shop"), "payment.paid")

	const count = "/events/redeliver?source=shop&count=1"
	testenv.Contains(t, s.text(count), "2 events match", "This includes 1 payment message.")
	testenv.Contains(t, s.text(s.href(count, "/events?messages")), "payment.paid")
	lacks(t, s.text(count+"&destination=app"), "payment message")
}
