package scheme

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/yamlread"
)

// Read reads a scheme and records its problems in v's document. Use the result only if there are no problems.
func Read(v yamlread.Value) *Scheme {
	o := v.Object(append(FieldNames(),
		"title", "notes", "weak_evidence", "hint", "algorithm", "public_key", "secret", "signed", "rewrite", "gzip",
		"lookup", "certificate",
		"signature", "timestamp", "key_id", "header_list", "shared_key", "decisions", "own_event_id",
		"answer", "answer_head", "test_notice", "max_body", "retry_horizon", "addresses", "forward_headers", "sample",
		"methods", "signed_on_get", "base64_event", "insecure_joined_fields", "insecure_short_rsa_key",
		"insecure_unsigned_body", "insecure_unsigned_timestamp", "insecure_unsigned_headers")...)
	s := &Scheme{
		Name:            customName,
		Title:           o.Get("title").Word(""),
		Notes:           o.Get("notes").Words(),
		WeakEvidence:    o.Get("weak_evidence").Word(""),
		MaxBody:         o.Get("max_body").Size(defaultMaxBody, MaxBodyLimit),
		RetryHorizon:    o.Get("retry_horizon").Duration(defaultHorizon),
		AnswersHead:     o.Get("answer_head").Bool(),
		secret:          readSecretFormat(o.Get("secret")),
		hint:            o.Get("hint").Bool(),
		signsCompressed: o.Get("gzip").OneOf("inflated", "compressed") == "compressed",
		timestamp:       readTimestampSpec(o.Get("timestamp")),
		keyID:           readLocator(o.Get("key_id").Object(locatorFields()...)),
		headerList:      readLocator(o.Get("header_list").Object(locatorFields()...)),
		accountFields:   o.Get("shared_key").Words(),
		sample:          readSample(o.Get("sample")),
	}
	if name := o.Get("rewrite"); name.Present() {
		s.rewrite = rewrite.Find(name.OneOf(rewrite.Names()...))
	}
	for _, address := range o.Get("addresses").List() {
		s.Addresses = append(s.Addresses, address.Network())
	}
	s.readHTTPMethods(o.Get("methods"))
	s.readProof(o)
	s.readCertificate(o.Get("certificate"))
	s.readShortRSAKey(o.Get("insecure_short_rsa_key"))
	s.readHeaderUses(o)
	s.readFields(o)
	s.readIdentity(o)
	s.readAnswer(o.Get("answer"))
	s.readAPI(o.Get("lookup").Object(lookup.FieldNames()...))
	if rule := o.Get("decisions").Object("name", "has", "needs", "lacks"); rule.Present() {
		s.decision = &decision{
			name:  rule.Require("name", "say what the provider calls these requests").Word(""),
			has:   s.readFieldList(rule.Require("has", "list fields that such a request has")),
			needs: s.readFieldList(rule.Get("needs")),
			lacks: s.readFieldList(rule.Get("lacks")),
		}
	}
	if rule := o.Get("test_notice"); rule.Present() {
		var err error
		s.testNotice, err = s.parseCondition(rule.Word(""))
		if err != nil {
			rule.Errorf("%v", err)
		}
	}
	return s
}

// readProof reads how a request shows who has sent it.
func (s *Scheme) readProof(o yamlread.Object) {
	switch algorithm := o.Get("algorithm"); {
	case algorithm.Is(noAlgorithm):
		s.checkNoProof(o)
	case algorithm.Is(tokenAlgorithm):
		s.readToken(o)
	case algorithm.Is(jwtAlgorithm):
		s.readJWT(o)
	default:
		signed := o.Require("signed", `say what is signed, such as "{timestamp}.{body}"`)
		s.signed = parseTemplate(signed.Text(), signed)
		s.readNamedFields(o)
		s.readBase64Event(o.Get("base64_event"))
		s.readSignedOnGet(o)
		s.readSignature(o)
		s.checkCoverage(o)
		s.checkJoins(o)
	}
}

// refuseSettings rejects the settings that mean nothing with an algorithm.
func refuseSettings(o yamlread.Object, algorithm string, names ...string) {
	for _, name := range names {
		if v := o.Get(name); v.Present() {
			v.Errorf("has no use with algorithm: %s; remove it", algorithm)
		}
	}
}

func (s *Scheme) readSignature(o yamlread.Object) {
	signature := o.Require("signature", "say where it is, such as {header: X-Signature, encoding: hex}").
		Object("header", "field", "query", "separator", "prefix", "encoding")
	s.encoding = encoding(signature.Get("encoding").OneOf(encodingNames()...))
	s.signatureField = signature.Get("field").Word("")
	s.signature.header = readHeaderName(signature.Get("header"))
	s.signature.separator = signature.Get("separator").AnyText()
	switch {
	case signature.Get("query").Present():
		signature.Get("query").Errorf("is for algorithm: token; in a GET, a signature is a field")
	case signature.Present() && s.signature.header.set() == (s.signatureField != ""):
		signature.Errorf("needs either header or field")
	case s.signatureField != "" && s.rewrite == nil:
		signature.Get("field").Errorf("a signature inside the body cannot cover that body as it is; set rewrite")
	}

	s.readAlgorithms(o.Require("algorithm", "write one such as hmac-sha256"), signature.Get("prefix"))
	if second := o.Get("public_key").Object("algorithm", "prefix"); second.Present() {
		algorithm := second.Require("algorithm", "write one such as ed25519")
		s.methods = append(s.methods, readMethod(algorithm, second.Get("prefix")))
		if s.methods[0].public() || !s.methods[len(s.methods)-1].public() {
			second.Errorf("adds a public-key algorithm beside one that takes a secret; otherwise set algorithm alone")
		}
	}
}

// readAlgorithms reads one algorithm, or a list of hashes among which a provider's customer chooses. The length of a
// signature tells which of them it was made with.
func (s *Scheme) readAlgorithms(v, prefixes yamlread.Value) {
	names := v.List()
	if len(names) == 0 {
		names = []yamlread.Value{v}
	}
	for _, name := range names {
		m := readMethod(name, prefixes)
		clashes := func(other method) bool {
			return m.public() || other.public() || m.size == other.size || m.plainHash != other.plainHash
		}
		if slices.ContainsFunc(s.methods, clashes) {
			v.Errorf("may list only plain hashes, or only HMACs, and their lengths must differ")
		}
		s.methods = append(s.methods, m)
	}
}

func readMethod(name, prefixes yamlread.Value) method {
	m := method{algorithm: findAlgorithm(name.OneOf(algorithmNames()...))}
	for _, prefix := range prefixes.List() {
		m.prefixes = append(m.prefixes, prefix.AnyText())
	}
	if m.prefixes == nil {
		m.prefixes = []string{""}
	}
	return m
}

func (s *Scheme) readHeaderUses(o yamlread.Object) {
	unsigned := o.Get("insecure_unsigned_headers").Object("identity", "topic", "event_type")
	s.unsigned = unsignedHeaders{
		identity:  readHeaderName(unsigned.Get("identity")),
		topic:     readHeaderName(unsigned.Get("topic")),
		eventType: readHeaderName(unsigned.Get("event_type")),
	}
	for _, item := range o.Get("forward_headers").List() {
		name := readHeaderName(item)
		if name.set() && reservedHeader(name.keys[0]) {
			item.Errorf("is a header that Postern or HTTP itself sets, so a sender may not set it")
		}
		s.forward = append(s.forward, name)
	}
}

func reservedHeader(key string) bool {
	key = strings.ReplaceAll(strings.ToLower(key), "_", "-")
	for _, prefix := range []string{"postern-", "webhook-", "svix-", "content-", "x-forwarded-", "trace"} {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	// HTTP forbids in trailers exactly the headers that frame, route or authenticate a request.
	return key == "upgrade" || key == "user-agent" || !httpguts.ValidTrailerHeader(key)
}

// checkCoverage rejects a scheme whose signature would protect less than the scheme's author probably expects.
func (s *Scheme) checkCoverage(o yamlread.Object) {
	signed := o.Get("signed")
	if signed.Failed() {
		return
	}
	anyBody, anyTime := o.Get("insecure_unsigned_body").Bool(), o.Get("insecure_unsigned_timestamp").Bool()
	hasList := s.headerList.header.set()
	switch m := s.methods[0]; {
	case s.signed.uses(partBodyCRC) && !s.signed.hasBody && !s.hint:
		signed.Errorf("covers the body only by a CRC-32, which anyone can match with another body; set hint: true")
	case !s.signed.hasBody && !s.signed.signsFields && (!anyBody && !s.hint || s.rewrite != nil):
		signed.Errorf("leaves the body unsigned, so anyone could change it; " +
			"add {body}, or set insecure_unsigned_body: true")
	case s.signed.uses(partTimestamp) && s.timestamp == nil:
		signed.Errorf("uses {timestamp}; say where it is, such as timestamp: {header: X-Timestamp, format: unix}")
	case s.timestamp != nil && !s.signsTimestamp() && !anyTime:
		signed.Errorf("leaves the timestamp unsigned, so anyone could renew it; " +
			"add {timestamp}, or set insecure_unsigned_timestamp: true")
	case s.signed.uses(partHeaderValues) != hasList || s.signed.uses(partHeaderNames) != hasList:
		signed.Errorf("{header_names}, {header_values} and header_list go together")
	case m.plainHash != (s.signed.endsInSecret || s.signed.marksSecret):
		signed.Errorf("must have {secret} if, and only if, the algorithm is a plain hash")
	case m.plainHash && s.signed.hasBody && !s.signed.endsInSecret:
		signed.Errorf("must end in {secret}, or anyone could add to the body and extend the hash")
	case s.signsItems() && s.signatureField == "":
		o.Get("rewrite").Errorf("signs each item by itself; set signature.field")
	case s.rewrite != nil && s.signsCompressed:
		o.Get("gzip").Errorf("a rewritten body is always signed inflated")
	}
}
