package schema_test

import (
	"slices"

	"github.com/postern/postern/internal/scheme/lookup"
)

func sourceLookupShape() *shape {
	return with(apiSettings(), []setting{
		{"api_key", text, "The key for the provider's API"},
		{"api_key_file", text, "A file with that key"},
		{"api_secret", text, "The second credential, where the provider has two"},
		{"api_secret_file", text, "A file with that credential"},
		{"confirm", flag, "Announce a payment only once the API agrees; true by default"},
		{"timeout", duration, "The time limit for one request; 10s by default"},
	}...)
}

func apiSettings() []setting {
	value, condition := paymentValueShape(), list(text)
	call := []setting{
		{"get", text, "The path of a GET request"},
		{"post", text, "The path of a POST request"},
		{"query", byName(text), "The parameters"},
		{"json", byName(text), "The fields of a JSON body"},
		{"form", byName(text), "The fields of a form"},
	}
	pointer := list(object(
		setting{"when", condition, "The id counts only if this holds"},
		setting{"id!", value, "Where the id is"},
		setting{"account", value, "Where the object's account is"},
	))
	request := object(slices.Concat(call, []setting{
		{"kind", choice("payment", "payout", "related"), "payment by default"},
		{"id", text, "A regular expression for the whole id"},
		{"example", text, "An id that no object has, for postern check --online"},
		{"asked", value, "Where the object repeats the id"},
		{"id_field", text, "The field under which the id is added to an object that does not repeat it"},
		{"hint", pointer, "Where a callback names such an object"},
		{"follow", pointer, "Where another answer names such an object"},
		{"also", byName(with(call,
			setting{"when", condition, "The request is made only if this holds"},
			setting{"id", value, "Where the object has the id to ask about"},
			setting{"asked", value, "Where the answer's items repeat the id"},
			setting{"optional", flag, "Read the object without it if the API refuses"},
		)), "Further requests, whose answers become members of the object"},
	})...)
	return []setting{
		{"url", text, "The scheme and host of the API"},
		{"rate", text, "The rate limit for all nodes together, such as 10/s"},
		{"notes", list(text), "Shown by postern providers"},
		{"headers", byName(text), "Headers of every request"},
		{"query", byName(text), "Parameters of every request"},
		{"basic", text, "The name and password for HTTP Basic authentication, with a colon between them"},
		{"oauth2", text, "The path at which the credentials are exchanged for a token"},
		{"signer", choice(lookup.SignerNames()...), "The provider's own signature"},
		{"not_found", condition, "The answer means that there is no such object"},
		{"denied", condition, "The answer means that the key is wrong"},
		{"failed", condition, "The answer is another error"},
		{"object", value, "Where the object is in an answer"},
		{"payment", named("payment"), "How to read a payment from the object"},
		{"partial", condition, "The object is only a part of a payment"},
		{"shows", list(either(choice("refunded", "disputed", "reversed"), byName(condition))), "What an answer would state"},
		{"paid_at", value, "The field with the time of the payment"},
		{"created_at", value, "The field with the time at which the payment was created"},
		{"requests", byName(request), "A request for each kind of object"},
		{"list", with(call,
			setting{"items!", value, "Where the objects are"},
			setting{"cursor", value, "Where the next page's cursor is"},
			setting{"next", value, "Where the next page's URL is"},
			setting{"last_page", value, "Where the number of the last page is"},
			setting{"more", condition, "Another page follows if this holds"},
		), "The request for postern payments sync"},
	}
}
