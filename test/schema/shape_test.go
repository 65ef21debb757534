package schema_test

import (
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/verify/presets"
)

// The JSON Schema helps an editor to complete names and mark mistakes. The loader decides what is valid, and
// TestSchemaFollowsLoader checks that the two agree.

type shape = jsonschema.Schema

type setting struct {
	name  string
	shape *shape
	about string
}

func object(settings ...setting) *shape {
	s := &shape{Type: "object", Properties: map[string]*shape{}, AdditionalProperties: &shape{Not: &shape{}}}
	for _, field := range settings {
		name, required := strings.CutSuffix(field.name, "!")
		s.Properties[name] = field.shape.CloneSchemas()
		s.Properties[name].Description = field.about
		s.PropertyOrder = append(s.PropertyOrder, name)
		if required {
			s.Required = append(s.Required, name)
		}
	}
	return s
}

// requireTwin makes an object need a setting or the file that holds it.
func requireTwin(name string, s *shape) *shape {
	s.OneOf = []*shape{{Required: []string{name}}, {Required: []string{name + "_file"}}}
	return s
}

func either(shapes ...*shape) *shape { return &shape{AnyOf: shapes} }
func byName(s *shape) *shape         { return &shape{Type: "object", AdditionalProperties: s} }
func named(name string) *shape       { return &shape{Ref: "#/$defs/" + name} }

// list also accepts a single item.
func list(s *shape) *shape { return either(&shape{Type: "array", Items: s}, s) }

func choice(words ...string) *shape {
	s := new(shape)
	for _, word := range words {
		s.Enum = append(s.Enum, word)
	}
	return either(s, named("variable"))
}

var (
	text, flag, count, duration = named("text"), named("flag"), named("count"), named("duration")
	// none is [], which turns a setting off.
	none = &shape{Type: "array", MaxItems: new(0)}

	signingSettings = []setting{
		{"secret", list(text), "whsec_ and base64, or a list of two during a rotation"},
		{"secret_file", list(text), "A file that holds the secret, or a list of two"},
		{"insecure_unsigned", flag, "Send without a signature"},
	}
	keySettings = []setting{
		{"id!", text, "Names the key in logs and metrics, such as v1"},
		{"group", text, "Separates keys that stay in use at the same time. A rotation stays within one group"},
		{"not_before", text, "Valid from this date or time"},
		{"not_after", text, "Valid until this date or time"},
		{"secret", text, "The secret as the provider shows it"},
		{"secret_file", text, "A file that holds the secret"},
		{"public_key", new(shape), "PEM, a certificate, base64 of DER or PEM, hex, whpk_… or a JWKS"},
		{"public_key_file", text, "A file that holds the public key"},
		{"jwks_url", text, "An HTTPS URL of a JWKS"},
		{"jwks_url_file", text, "A file that holds that URL"},
	}
	fieldSettings = []setting{
		{"event_id", list(text), "Fields that stay the same across retries and differ between events"},
		{"varies", list(text), "Fields that change between retries of an event. A source's list adds to its preset's"},
		{"former_event_ids", list(list(text)), "Earlier event_id settings, so that their events are still recognised"},
		{"event_type", list(text), "The field with the event's type"},
		{"object_id", list(text), "The field with the payment's id, whose events are kept in order"},
		{"object_kind", either(list(text), byName(list(text))), "Tells payment 42 apart from payout 42"},
		{"status", list(text), "The field with the payment's status"},
		{"statuses", object(
			setting{"ranks", list(list(text)), "Statuses, lowest first. Put equal ones in an inner list"},
			setting{"final", list(text), "Statuses that end a payment"},
			setting{"after_final", list(text), "Statuses that are never stale"},
		), "The order of statuses"},
		{"event_time", list(text), "The field with the time of the event itself, which is the same on each attempt"},
		{"payment", either(named("payment"), none), "How to read payments. On a source, it may change single entries"},
	}
	locatorSettings = []setting{
		{"header", text, "The header's name"},
		{"separator", text, "The text between the header's items, if it is a list"},
		{"prefix", list(text), "The text before the value"},
	}
	certificateSettings = []setting{
		{"cert_file", text, "The PEM certificate chain"},
		{"key_file", text, "The PEM private key"},
	}
	clientTLS    = with(certificateSettings, setting{"ca_file", text, "The certificate authorities to trust instead of the system's"})
	authSettings = []setting{
		{"headers", byName(text), "Headers to add to each HTTP request, such as Authorization"},
		{"headers_file", byName(text), "More headers, each with the file that holds its value"},
		{"oauth2", requireTwin("client_id", object(
			setting{"token_url!", text, "The token endpoint"},
			setting{"client_id", text, "Postern's id at the authorization server"},
			setting{"client_id_file", text, "A file that holds that id"},
			setting{"client_secret", text, "Postern's secret there"},
			setting{"client_secret_file", text, "A file that holds that secret"},
			setting{"scopes", list(text), "The scopes to ask for"},
			setting{"params", byName(text), "More fields of the request for a token, such as audience"},
			setting{"params_file", byName(text), "More fields, each with the file that holds its value"},
			setting{"tls", clientTLS, "TLS for token_url, if it differs from that of url"},
		)), "Send a bearer token, which Postern gets with the client credentials grant"},
	}
	endpointSettings = slices.Concat(signingSettings, authSettings,
		[]setting{{"tls", clientTLS, "A private authority and a client certificate"}, urlFile})
	urlFile = setting{"url_file", text, "A file that holds the URL"}
)

func with(base []setting, more ...setting) *shape { return object(slices.Concat(more, base)...) }

func configurationShape() *shape {
	s := object([]setting{
		{"listen", text, "The public address; :8080 by default"},
		{"tls", object(certificateSettings...), "Serve the public address over HTTPS"},
		{"trusted_proxies", list(text), "Your proxies, which are believed when they name a request's sender"},
		{"client_ip_header", text, "The header in which trusted proxies name the sender; X-Forwarded-For by default"},
		{"proxy_protocol", flag, "Take the PROXY protocol, v1 or v2, from trusted proxies"},
		{"admin_listen", text, "The console, the admin API and metrics; 127.0.0.1:8081 by default"},
		{"admin_tls", object(certificateSettings...), "Serve the admin address over HTTPS"},
		{"admin_trusted_proxies", list(text), "Your proxies in front of the admin address, to which trusted_proxies does not apply"},
		{"admin_client_ip_header", text, "The header in which those proxies name the sender; X-Forwarded-For by default"},
		{"admin_proxy_protocol", flag, "Take the PROXY protocol, v1 or v2, from those proxies"},
		{"oidc", oidcShape(), "Let people sign in to the console with OpenID Connect"},
		{"admin_token", text, "An operator's token. Without it, one is generated and saved in postern.token"},
		{"admin_token_file", text, "A file that holds that token"},
		{"admin_tokens", byName(object(
			setting{"token", text, "At least 16 characters"},
			setting{"token_file", text, "A file that holds the token"},
			setting{"role", choice("read-only", "operator", "support", "app"),
				"read-only by default. Support sees no payloads. An app can only register and read orders"},
			setting{"order_scope", text, "The scope of an app's orders, as on its sources"},
		)), "More tokens, by their holder's name"},
		{"store", text, "A SQLite file, or a postgres:// URL; postern.db by default"},
		{"store_file", text, "A file that holds the postgres:// URL"},
		{"role", choice("all", "receive", "deliver"), "What this node of a cluster does"},
		{"replay_cache", text, "A Redis URL, to answer repeats without the store"},
		{"replay_cache_file", text, "A file that holds that URL"},
		{"retention", duration, "How long a completed event is kept; 30d by default"},
		{"identity_retention", duration, "How long a pruned event is still recognised; forever by default"},
		{"shutdown_timeout", duration, "How long work may take to finish on SIGTERM; 10s by default"},
		{"master_key", list(text), "32 bytes in base64, which encrypt the keys that are added at run time"},
		{"master_key_file", list(text), "A file that holds the master key, or a list of such files"},
		{"skip_unusable_keys", flag, "Run without the stored keys that this node cannot use"},
		{"encrypt_payloads", flag, "Encrypt bodies, headers and apps' answers in the store, under the master key"},
		{"lost_master_keys", list(text), "Start although the payloads under the master keys with these fingerprints cannot be read"},
		{"node_name", text, "Names this node in status and alerts"},
		{"alerts", alertsShape(), "Thresholds and channels"},
		{"sources", byName(sourceShape()), "The sources, by name. Each is served at POST /hooks/NAME"},
		{"apis", byName(apiShape()), "Your own APIs to guard against replays, by name"},
	}...)
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "Postern's configuration"
	s.Defs = map[string]*shape{
		"variable":    {Type: "string", Pattern: `\$\{`},
		"text":        {Types: []string{"string", "number", "boolean"}},
		"flag":        either(&shape{Type: "boolean"}, choice("true", "false", "on", "off", "yes", "no")),
		"count":       either(&shape{Type: "integer", Minimum: new(0.0)}, named("variable")),
		"duration":    either(&shape{Type: "string", Pattern: `^([0-9.]+(ns|us|µs|ms|s|m|h|d))+$`}, named("variable")),
		"destination": destinationShape(),
		"key":         object(keySettings...),
		"payment":     paymentShape(),
		"case":        object(paymentCaseSettings()...),
		"client_key": with(keySettings,
			setting{"algorithm", text, "Under RFC 9421, an RSA key's algorithm"},
			setting{"encoding", choice("text", "base64"), "How the secret is written"}),
	}
	return s
}

func oidcShape() *shape {
	return object([]setting{
		{"issuer!", text, "The issuer's URL, exactly as it names itself"},
		{"client_id!", text, "Postern's id at the issuer"},
		{"client_secret", text, "Postern's secret there"},
		{"client_secret_file", text, "A file that holds that secret"},
		{"redirect_url!", text, "The console's address, with the path /sign-in/oidc"},
		{"roles!", object(
			setting{"operator", list(text), "Groups that can read and change everything"},
			setting{"read-only", list(text), "Groups that can read everything"},
			setting{"support", list(text), "Groups that can read orders, payments and deliveries, without payloads"},
		), "The groups of each role. The strongest of a person's roles counts"},
		{"groups_claim", text, "The claim that lists a person's groups; groups by default"},
		{"scopes", list(text), "By default openid, profile and email, and groups if the issuer offers it"},
		{"session_lifetime", duration, "How long a person stays signed in; 12h by default, and at most"},
		{"tls", clientTLS, "A private authority and a client certificate, for the issuer"},
	}...)
}

func alertsShape() *shape {
	return object([]setting{
		{"disable", list(choice(spec.AlertNames()...)), "Alerts to turn off"},
		{"window", duration, "The period over which requests are counted; 5m by default"},
		{"signature_failures", count, "Alert at this many rejections within the window; 10 by default"},
		{"replays", count, "Alert at this many replays within the window; 50 by default"},
		{"delivery_failures", count, "Alert at this many failed attempts in a row; 5 by default"},
		{"backlog_age", duration, "Alert when the oldest pending event is this old; 15m by default"},
		{"clock_skew", duration, "How far a clock may be off; 15s by default"},
		{"slow_ack", duration, "An acknowledgement is slow after this long; 1s by default"},
		{"old_key_after", duration, "How long a key may go on signing after a rotation; 1h by default"},
		{"key_expiry", duration, "How early to warn that a key expires; 7d by default"},
		{"webhook", requireTwin("url", with(endpointSettings, setting{"url", text, "The URL that gets alerts"})),
			"Send alerts as signed webhooks"},
		{"slack", object(
			setting{"url", text, "The URL of an incoming webhook"},
			setting{"url_file", text, "A file that holds that URL"},
		), "Send alerts to Slack"},
		{"telegram", object(
			setting{"token", text, "The bot's token"},
			setting{"token_file", text, "A file that holds the token"},
			setting{"chat_id!", text, "The chat's number, or a channel's @name"},
			setting{"api_url", text, "A Bot API server of your own"},
		), "Send alerts to Telegram"},
	}...)
}

// sourceShape requires keys of each preset that needs them.
func sourceShape() *shape {
	keyed := new(shape)
	for _, name := range presets.Names() {
		if s, err := scheme.Preset(name); err != nil || s.NeedsKeys() {
			keyed.Enum = append(keyed.Enum, name)
		}
	}
	source := sourceSettings()
	source.If = &shape{Required: []string{"provider"}, Properties: map[string]*shape{"provider": keyed}}
	source.Then = &shape{Required: []string{"keys"}}
	return source
}

func sourceSettings() *shape {
	return with(fieldSettings, []setting{
		{"provider", choice(presets.Names()...), "The name of a preset"},
		{"scheme", schemeShape(), "How the sender signs. Use it instead of provider"},
		{"keys", either(list(named("key")), choice("stored")), "1 to 16 keys, or stored if all are added at run time"},
		{"deliver", list(named("destination")), "Destinations. With none, events are only stored"},
		{"tolerance", duration, "How far the signed time may be from now"},
		{"tolerance_by_type", byName(duration), "Narrower windows, by pattern of event types"},
		{"max_body", text, "The largest body, such as 256KiB"},
		{"forward_target", flag, "Take a path after the source's name, and pass it on with the query as Postern-Unverified-Target"},
		{"allow_ips", list(text), "Allowed addresses and ranges. The word published means the preset's list"},
		{"public_url", text, "The URL as registered, for providers that sign it"},
		{"account", text, "The public name of your account, if the provider's signature or API needs it"},
		{"expect", byName(list(text)), "Signed fields, and the values that each must hold"},
		{"insecure_any_account", flag, "Do not require expect, although all customers share the provider's key"},
		{"renamed_from", text, "The source's earlier name, whose history it keeps"},
		{"retry_horizon", duration, "How long a key must be unused to be safe to retire"},
		{"silent_after", duration, "Alert if no genuine request comes for this long"},
		{"allow_short", text, "How much of the due amount may be missing, such as 0.5%; 0 by default"},
		{"test_payments", choice("review", "accept"), "What to do with a test payment; review by default"},
		{"require_order", flag, "Review a payment whose order is not registered"},
		{"lookup", sourceLookupShape(), "How to ask the provider's API about payments"},
		{"order_scope", text, "Keeps this shop's order ids apart from those of other shops"},
		{"rejections", either(object(
			setting{"max_bytes", text, "The most to keep; 32MiB by default"},
			setting{"max_age", duration, "How long to keep them; 7d by default"},
		), flag), "Limits on the rejected requests that are kept for recovery"},
		{"quarantine", either(object(
			setting{"replays", count, "Distinct replays that start a quarantine; 20 by default"},
			setting{"window", duration, "The period over which replays are counted; 1m by default"},
			setting{"cooldown", duration, "How long a quarantine lasts; 15m by default"},
		), flag), "When a burst of replays holds delivery"},
		{"reconcile", either(with(endpointSettings,
			setting{"after", duration, "A payment with no final status is stuck after this long; 1d by default"},
			setting{"url", text, "Your service, which knows a payment's true status"},
			setting{"timeout", duration, "The time limit for one request"},
		), flag), "Stuck payments, and the service to ask about them"},
	}...)
}

func destinationShape() *shape {
	s := with(slices.Concat(signingSettings, authSettings), []setting{
		{"name", text, "The destination's queue is kept under this name; app by default"},
		{"url", text, "http://, https://, nats:// or kafka://"},
		urlFile,
		{"pull", object(
			setting{"token", list(text), "The consumers' token, or two while it is being rotated"},
			setting{"token_file", list(text), "A file that holds the token"},
		), "Let consumers fetch the events. Use it instead of url"},
		{"types", list(text), "Patterns of event types, in which * stands for any text"},
		{"where", byName(list(text)), "Signed fields, or fields of the payment message, and the patterns of which each must hold one"},
		{"format", choice("raw", "cloudevents", "payment"), "raw by default"},
		{"retry", list(duration), "The waits between attempts; [] for none"},
		{"timeout", duration, "The time limit for one attempt; 15s by default, and 30s with pull"},
		{"concurrency", count, "The most attempts at the same time; 32 by default"},
		{"rate_limit", text, "Such as 50/s, 600/m or 1000/h"},
		{"breaker", object(
			setting{"failures", count, "Failures in a row that open the breaker; 10 by default"},
			setting{"cooldown", duration, "How long to wait before trying again; 5s by default"},
		), "When to stop trying for a while"},
		{"on_stale", choice("flag", "skip"), "What to do with an event that arrives after a later status"},
		{"paused", flag, "Queue events, and do not send them from this node"},
		{"renamed_from", text, "The destination's earlier name, whose queue it keeps"},
		{"tls", either(clientTLS, flag), "A private authority and a client certificate. For a broker, true turns TLS on"},
		{"username", text, "The user name for a broker"},
		{"username_file", text, "A file that holds the user name"},
		{"password", text, "The password for a broker"},
		{"password_file", text, "A file that holds the password"},
		{"token", text, "The token for NATS"},
		{"token_file", text, "A file that holds that token"},
		{"credentials_file", text, "For NATS: a .creds file, or an NKey seed"},
		{"sasl", choice("plain", "scram-sha-256", "scram-sha-512"), "The SASL mechanism for Kafka"},
	}...)
	s.OneOf = []*shape{{Required: []string{"url"}}, {Required: []string{"url_file"}}, {Required: []string{"pull"}}}
	return s
}

func apiShape() *shape {
	return object([]setting{
		{"listen!", text, "The address that clients call"},
		{"tls", object(certificateSettings...), "Serve the API over HTTPS"},
		{"upstream!", text, "Your API's URL"},
		{"clients!", byName(object(
			setting{"keys!", either(list(named("client_key")), choice("stored")), "The client's keys"},
		)), "The API's clients, by name"},
		{"timeout", duration, "How long the upstream may take to begin its answer; 1m by default"},
		{"audience", text, "Signed, so that a request fails at another API; the API's name by default"},
		{"window", duration, "How old a timestamp may be; 5m by default"},
		{"max_drift", either(duration, count), "How far ahead a client's clock may run; 1m by default"},
		{"max_body", text, "The largest body; 1MiB by default"},
		{"retry_horizon", duration, "How long a key must be unused to be safe to retire; 3d by default"},
		{"nonces", text, "Where nonces are kept: store, memory, or a Redis URL"},
		{"nonces_file", text, "A file that holds the Redis URL"},
		{"nonce_capacity", count, "For memory: live nonces per client"},
		{"wait_out_drift", flag, "For memory: reject requests for max_drift after a start"},
		{"nonce_cache", count, "For Redis: how many used nonces this node also remembers"},
		{"insecure_allow_eviction", flag, "For Redis: accept a policy that evicts"},
		{"rfc9421", object(
			setting{"public_url!", text, "The URL that clients sign"},
			setting{"require", list(text), "More headers that must be covered if present"},
		), "Accept HTTP Message Signatures too"},
	}...)
}

func schemeShape() *shape {
	algorithm := choice("hmac-sha256", "hmac-sha1", "hmac-sha512", "hmac-md5",
		"md5", "sha1", "sha256", "sha512", "sha3-256", "keccak-256",
		"ed25519", "ed25519-double-sha256", "ecdsa-p256-sha256", "ecdsa-secp256k1-sha256",
		"rsa-sha256", "rsa-sha512", "rsa-double-sha256", "jws-rs256", "jws-rs512")
	return with(fieldSettings, []setting{
		{"algorithm!", either(list(algorithm), choice("none"), choice("token"), choice("jwt-hs256")), "The signature algorithm"},
		{"hint", flag, "A callback does not prove the money, and is only a hint to ask the provider"},
		{"signed", text, "The signed text, such as {timestamp}.{body}"},
		{"signature", with(locatorSettings,
			setting{"field", text, "A field of the body, instead of header"},
			setting{"query", text, "A parameter of the query that holds a token, instead of header"},
			setting{"encoding", choice("hex", "base64", "base64url"), "hex by default"}), "Where the signature is"},
		{"methods", list(either(choice("post", "get"), choice("POST"), choice("GET"))), "The HTTP methods of callbacks; POST by default"},
		{"signed_on_get", text, "The signed text of a GET, if that is its {url}"},
		{"base64_event", text, "The signed field that holds the whole event in base64"},
		{"insecure_joined_fields", flag, "Accept a scheme in which text can move between signed fields"},
		{"timestamp", with(locatorSettings,
			setting{"format", list(choice("unix", "unix-ms", "rfc3339", "iso8601")), "unix by default"},
			setting{"window", either(duration, choice("none")), "5m by default"}), "Where the signed time is"},
		{"key_id", object(locatorSettings...), "Where the request names its key"},
		{"certificate", object(
			setting{"header!", text, "The header that carries the certificate's URL"},
			setting{"folders!", list(text), "The https URLs under which the provider keeps its certificates"},
			setting{"names!", list(text), "The names to which those certificates are issued"},
		), "Where to fetch the provider's certificate, for a source without keys"},
		{"header_list", object(locatorSettings...), "Where the request lists its signed headers"},
		{"secret", object(
			setting{"encoding", choice("text", "hex", "base64", "base64url"), "text by default"},
			setting{"prefix", text, "Removed from the secret before decoding"},
			setting{"trim", flag, "Remove white space around the secret"},
			setting{"digest", choice("none", "sha256"), "Hash the secret first"},
			setting{"mistakes", byName(text), "The prefixes of wrong credentials, and what each is"},
		), "How the secret becomes the key"},
		{"public_key", object(
			setting{"algorithm!", algorithm, "The signature algorithm"},
			setting{"prefix", list(text), "The text before the signature"},
		), "A second algorithm, for a provider with both kinds of key"},
		{"gzip", choice("inflated", "compressed"), "Which bytes of a gzipped body are signed"},
		{"rewrite", choice("sorted-json", "stable-json", "php-json", "compact-json", "php-serialize", "adyen-fields"),
			"A recipe to apply to the body first"},
		{"answer", object(
			setting{"status", count, "The HTTP status; 200 by default"},
			setting{"content_type", text, "The content type of the body"},
			setting{"body", text, "The text of the body. It may have {field:NAME}, {now} and {signature}"},
			setting{"signed", text, "The text that {signature} covers"},
		), "The success answer"},
		{"lookup", object(apiSettings()...), "How the provider's API is asked about a payment"},
		{"answer_head", flag, "Answer HEAD with 200"},
		{"test_notice", text, "FIELD = VALUE, for a signed test that gets the success answer and is not stored"},
		{"decisions", object(
			setting{"name!", text, "What the provider calls these requests"},
			setting{"has!", list(text), "Such a request has at least one of these fields"},
			setting{"needs", list(text), "Such a request has all of these fields"},
			setting{"lacks", list(text), "Such a request has none of these fields"},
		), "Requests that a success answer would approve. Postern rejects them"},
		{"own_event_id", flag, "event_id is the provider's own id for the event. " +
			"A duplicate is then suspect only if its type or status differs"},
		{"shared_key", list(text), "expect must pin one of these fields"},
		{"forward_headers", list(text), "Headers to pass on to the app"},
		{"retry_horizon", duration, "How long the provider retries; 3d by default"},
		{"max_body", text, "The default limit on the size of a body"},
		{"addresses", list(text), "The ranges for allow_ips: published"},
		{"insecure_short_rsa_key", flag, "Accept an RSA key of 1024 bits or more, instead of 2048"},
		{"insecure_unsigned_body", flag, "Accept a scheme that does not sign the body"},
		{"insecure_unsigned_timestamp", flag, "Accept a scheme that does not sign its timestamp"},
		{"insecure_unsigned_headers", object(
			setting{"identity", text, "Used with the body's digest as the dedupe key if event_id cannot be read"},
			setting{"topic", text, "Tells apart events that have equal bodies"},
			setting{"event_type", text, "Gives the event's type"},
		), "Headers that are used although they are not signed"},
		{"title", text, "The provider's name"},
		{"notes", list(text), "Shown by postern providers"},
		{"weak_evidence", text, "What the provider does not confirm"},
		{"sample", object(
			setting{"body", text, "The body, in which {id} is replaced by a new id"},
			setting{"headers", byName(text), "The headers, by name"},
			setting{"query", list(text), "Fields of the body that the provider repeats in the query"},
		), "The sample request that postern send uses"},
	}...)
}
