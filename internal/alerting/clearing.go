package alerting

import (
	"github.com/postern/postern/internal/spec"
)

// Each sentence about the end of an alert starts in one of these ways.
const (
	byItself    = "It clears by itself "
	notByItself = "It does not clear by itself. It ends when "
)

// clearing says whether and when an alert usually ends by itself. A finding may know better.
func clearing(name string, limits spec.Alerts) string {
	afterWindow := byItself + "at most " + span(limits.Window) + " after the last such request."
	return map[string]string{
		spec.SignatureFailures:    afterWindow,
		spec.UnexpectedValues:     afterWindow,
		spec.ExpiredKeyInUse:      afterWindow,
		spec.ReplayBurst:          afterWindow,
		spec.SlowAcknowledgements: afterWindow,
		spec.SourceQuarantined:    notByItself + "you release the source.",
		spec.SourceSilent:         byItself + "with the next callback that is accepted.",
		spec.ClockSkew:            byItself + "within seconds, once the clocks agree.",
		spec.SuspectDuplicates:    notByItself + "you have delivered or discarded each of them.",

		spec.OldKeyInUse: byItself + span(oldKeyQuiet(limits)) + " after the key's last use.",
		spec.KeyExpiring: notByItself + "the key has more time, or a newer key has traffic.",
		spec.KeyUnusable: notByItself + "every node can use the key, or you retire it.",

		spec.DestinationFailing: byItself + "when no delivery waits, or when attempts succeed and none has failed for " +
			span(limits.Window) + ".",
		spec.DestinationDisabled: notByItself + "you resume the destination.",
		spec.BacklogGrowing:      byItself + "when no event older than " + span(limits.BacklogAge) + " waits.",
		spec.DeadLetters:         notByItself + "you have redelivered or discarded each of them.",
		spec.DeliveriesOrphaned:  notByItself + "you configure the destination again, or remove it.",
		spec.EventsFiltered:      byItself + "when a destination takes an event of the source.",

		spec.EventDamaged:     notByItself + "each of them is repaired or discarded.",
		spec.StoreLostCommits: byItself + span(lossReportedFor) + " after the loss was found.",
		spec.StoreRestored:    notByItself + "you have repeated the retirements and erasures, or dismissed it.",
		spec.PaymentStuck:     byItself + "only if a final status arrives. Otherwise it ends when you settle the payment.",
		spec.PaymentReview: byItself + "only if the reason for the review goes away. " +
			"Otherwise it ends when you accept the payment, or settle it as not paid.",
		spec.PaymentConflict: notByItself + "you settle the payment.",
		spec.PaymentsBehind:  byItself + "when the waiting events have been read.",
		spec.LookupsFailing:  byItself + "with the next answer of the provider's API.",
		spec.LookupsBehind:   byItself + "when the lookups have caught up.",

		spec.ErasedPayloadReturned: notByItself + "each of them is erased or pruned.",
	}[name]
}
