package watch

// Alerts' names are stored, and are in users' configurations and rules.
const (
	signatureFailures    = "signature_failures"
	unexpectedValues     = "unexpected_values"
	replayBurst          = "replay_burst"
	sourceQuarantined    = "source_quarantined"
	sourceSilent         = "source_silent"
	slowAcknowledgements = "slow_acknowledgements"
	clockSkew            = "clock_skew"
	oldKeyInUse          = "old_key_in_use"
	expiredKeyInUse      = "expired_key_in_use"
	keyExpiring          = "key_expiring"
	keyUnusable          = "key_unusable"
	destinationFailing   = "destination_failing"
	backlogGrowing       = "backlog_growing"
	deadLetters          = "dead_letters"
	deliveriesOrphaned   = "deliveries_orphaned"
	paymentStuck         = "payment_stuck"
	destinationDisabled  = "destination_disabled"
	suspectDuplicates    = "suspect_duplicates"
	eventDamaged         = "event_damaged"
	storeLostCommits     = "store_lost_commits"
)

// AlertNames lists every alert.
func AlertNames() []string {
	return []string{
		signatureFailures, replayBurst, sourceQuarantined, sourceSilent, slowAcknowledgements, clockSkew, oldKeyInUse, expiredKeyInUse,
		keyExpiring, keyUnusable, destinationFailing, backlogGrowing, deadLetters, deliveriesOrphaned, paymentStuck, unexpectedValues,
		destinationDisabled, suspectDuplicates, eventDamaged, storeLostCommits,
	}
}

// An alert is critical where payments may be being refused or kept from the app now.
const (
	warning  = "warning"
	critical = "critical"
)

// severitiesOf lists the severities that an alert can have, the usual one first.
func severitiesOf(name string) []string {
	switch name {
	case signatureFailures, expiredKeyInUse, keyUnusable, sourceQuarantined, destinationFailing, deadLetters,
		destinationDisabled, suspectDuplicates, eventDamaged:
		return []string{critical}
	case storeLostCommits:
		return []string{critical, warning}
	case keyExpiring, unexpectedValues:
		return []string{warning, critical}
	}
	return []string{warning}
}
