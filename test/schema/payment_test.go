package schema_test

import "slices"

func paymentShape() *shape {
	return with(paymentCaseSettings(), []setting{
		{"tickers", byName(list(text)), "The provider's names for currencies, as in usdttrc20: [USDT, tron]"},
		{"decimals", byName(list(text)), "Minor units that differ from ISO 4217, as in 8: [BTC, LTC]"},
		{"numeric_currencies", flag, "Currencies are written as ISO 4217 numbers, such as 980 for UAH"},
		{"networks", byName(list(text)), "The provider's names for networks, as in ethereum: [eth, erc20]"},
	}...)
}

func paymentValueShape() *shape {
	return either(list(text), object(
		setting{"field!", list(text), "Where the value is"},
		setting{"pattern", text, "A regular expression whose one group is the piece that counts"},
	))
}

func paymentCaseSettings() []setting {
	value := paymentValueShape()
	condition := list(text)
	unit := setting{"unit", choice("major", "minor"), "major by default"}
	amountSettings := []setting{
		{"amount", text, "The field with the number. The values in a list are summed"},
		{"currency", value, "The field with the currency, or a code as in fixed:USD"},
		{"decimals", value, "The field that says how many decimals the minor units have"},
		{"less", text, "The field with a number that is taken from the amount"},
		{"when", condition, "The amount counts only if this holds"},
		unit,
	}
	total := either(text, none, object(amountSettings...))
	incrementSettings := slices.Concat(amountSettings, []setting{
		{"id!", value, "Its own id, by which it counts once"},
		{"undone", condition, "It no longer counts if this holds"},
	})
	unconfirmed := setting{"unconfirmed", condition, "The payer can still replace the transfer if this holds"}
	meanings := []setting{
		{"dispute_won", list(text), "Statuses that end a dispute in your favour"},
		{"retrying", list(text), "Failures that the provider tries again, and that can follow a success"},
		{"unchanged", list(text), "Known statuses that change no outcome"},
	}
	for _, outcome := range slices.Backward([]string{
		"pending", "confirming", "expired", "failed", "underpaid", "paid", "disputed", "reversed", "refunded",
	}) {
		meanings = slices.Insert(meanings, 0, setting{outcome, list(text), "Statuses that mean " + outcome})
	}
	return []setting{
		{"id", value, "The provider's id of the payment"},
		{"kind", choice("payment", "payout", "none"), "payment by default"},
		{"order_id", value, "Your own id of the order"},
		{"account", value, "The store or account in which the payment is looked up"},
		{"order_may_follow", condition, "If this holds, another event may bring the order id"},
		{"outcome", with(meanings, setting{"field", value, "The field with the status"}), "What each status means"},
		{"words", object(meanings...), "More statuses, which a reconciler or an operator may use"},
		{"time", value, "The time of the event; event_time by default"},
		{"price", total, "What you asked for"},
		{"due", total, "The price in the currency that is being paid"},
		{"received", total, "The payer's total, before fees"},
		{"refunded", total, "The total that was given back"},
		{"transfer", either(none, with(incrementSettings, unconfirmed)), "One transfer, which adds to what is received"},
		{"refund", either(none, object(incrementSettings...)), "One refund, which adds to what is refunded"},
		{"dispute", either(text, none, with(amountSettings, setting{"id", value, "The dispute's id"})), "One dispute"},
		{"currency", value, "The currency of each amount that names none"},
		unit,
		{"network", value, "The field with the network"},
		{"transactions", value, "The fields with transaction hashes"},
		{"flags", object(
			setting{"test", condition, "It is a test payment"},
			setting{"late", condition, "The money came after expiry"},
			setting{"manual", condition, "A person set the status"},
			setting{"overpaid", condition, "The provider says that too much came"},
			setting{"short", condition, "The provider says that too little came"},
		), "The condition for each flag"},
		{"under", text, "The start of each path that begins with a dot"},
		{"each", text, "The list whose items are read one by one, such as events[]"},
		{"event_id", value, "The id of an item of a batch"},
		{"when", condition, "The condition under which these entries apply"},
		{"cases", list(named("case")), "The first case whose condition holds adds its entries"},
	}
}
