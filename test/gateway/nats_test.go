package gateway_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/brokertest"
)

const natsRefusal = "Authorization Violation"

func TestNATSPassword(t *testing.T) {
	t.Parallel()
	tryLogins(t, brokertest.NewNATS(t, &server.Options{Username: "ann", Password: "hunter2/@,"}, nats.UserInfo("ann", "hunter2/@,")),
		login{settings: "username: ann, password: 'hunter2/@,'"}, login{userinfo: "ann:hunter2%2F%40,@"},
		login{userinfo: "ann:hunter2@", failure: natsRefusal}, login{failure: natsRefusal})
}

func TestNATSToken(t *testing.T) {
	t.Parallel()
	tryLogins(t, brokertest.NewNATS(t, &server.Options{Authorization: "hunter2"}, nats.Token("hunter2")),
		login{settings: "token: hunter2"}, login{userinfo: "hunter2@"}, login{settings: "token: hunter22", failure: natsRefusal})
}

type nkey struct {
	nkeys.KeyPair
	public string
	seed   []byte
}

func newNKey(t *testing.T, kind nkeys.PrefixByte) nkey {
	pair := testenv.Must(nkeys.CreatePair(kind))(t)
	return nkey{pair, testenv.Must(pair.PublicKey())(t), testenv.Must(pair.Seed())(t)}
}

func credentialsFile(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "user.creds")
	testenv.Check(t, os.WriteFile(path, text, 0o600))
	return "credentials_file: '" + path + "'"
}

func TestNATSNKey(t *testing.T) {
	t.Parallel()
	user := newNKey(t, nkeys.PrefixByteUser)
	tryLogins(t, brokertest.NewNATS(t, &server.Options{Nkeys: []*server.NkeyUser{{Nkey: user.public}}}, nats.Nkey(user.public, user.Sign)),
		login{settings: credentialsFile(t, user.seed)}, login{settings: credentialsFile(t, testenv.Must(jwt.DecorateSeed(user.seed))(t))},
		login{settings: credentialsFile(t, newNKey(t, nkeys.PrefixByteUser).seed), failure: natsRefusal})
}

func TestNATSCreds(t *testing.T) {
	t.Parallel()
	operator, system, account := newNKey(t, nkeys.PrefixByteOperator), newNKey(t, nkeys.PrefixByteAccount), newNKey(t,
		nkeys.PrefixByteAccount)
	resolver, claims := new(server.MemAccResolver), jwt.NewAccountClaims(account.public)
	claims.Limits.DiskStorage = jwt.NoLimit
	testenv.Check(t, resolver.Store(account.public, testenv.Must(claims.Encode(operator))(t)))
	testenv.Check(t, resolver.Store(system.public, testenv.Must(jwt.NewAccountClaims(system.public).Encode(operator))(t)))
	creds := func(issuer nkey) []byte {
		user := newNKey(t, nkeys.PrefixByteUser)
		return testenv.Must(jwt.FormatUserConfig(testenv.Must(jwt.NewUserClaims(user.public).Encode(issuer))(t), user.seed))(t)
	}
	options := &server.Options{TrustedKeys: []string{operator.public}, AccountResolver: resolver, SystemAccount: system.public}
	tryLogins(t, brokertest.NewNATS(t, options, nats.UserCredentialBytes(creds(account))),
		login{settings: credentialsFile(t, creds(account))},
		login{settings: credentialsFile(t, creds(newNKey(t, nkeys.PrefixByteAccount))), failure: natsRefusal})
}

// restrictedNATS has a user "ann", who may publish to the topic and nothing else.
func restrictedNATS(t *testing.T) *brokertest.NATS {
	return brokertest.NewNATS(t, &server.Options{Users: []*server.User{
		{Username: "admin", Password: "admin"},
		{Username: "ann", Password: "hunter2", Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{brokertest.Topic}},
			Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
		}},
	}}, nats.UserInfo("admin", "admin"))
}

func TestNATSForbiddenSubject(t *testing.T) {
	t.Parallel()
	r := start(t, publishing(restrictedNATS(t).URL()+".other", "username: ann, password: hunter2, retry: []"))
	testenv.Contains(t, r.publishOnce(), `Permissions Violation for Publish to "payments.other"`)
}

func TestNATSRedeliveryInsideTheDuplicateWindow(t *testing.T) {
	t.Parallel()
	for name, user := range map[string]string{"may read": "username: admin, password: admin",
		"may only publish": "username: ann, password: hunter2"} {
		t.Run(name, func(t *testing.T) {
			b := restrictedNATS(t)
			r := start(t, publishing(b.URL(), "retry: [], "+user))
			r.accepts("{}")
			id := r.settled(model.Delivered, 1)[0].ID
			ask[api.Redelivery](r, "POST events/redeliver?state=delivered")
			r.settled(model.Pending, 0)
			if got := r.attemptsAt(id)[1]; got.Error != "" ||
				got.Response != "already in stream PAYMENTS, sequence 1" || len(b.Messages()) != 1 {
				t.Errorf("the second attempt is %+v, and the stream has %d messages", got, len(b.Messages()))
			}
		})
	}
}

func TestNATSTwoDestinationsOnOneStream(t *testing.T) {
	t.Parallel()
	// Each case leaves a retry one way to tell that the message is not its own.
	for name, c := range map[string]struct {
		second  string
		restart bool
	}{
		"by subject": {second: `.second"`, restart: true},
		"by format":  {second: `", format: cloudevents`, restart: true},
		"by memory":  {second: `.second"`},
	} {
		t.Run(name, func(t *testing.T) {
			b := brokertest.NewNATS(t, new(server.Options))
			yaml := func(paused string) string {
				return source("provider: generic", keys, `deliver: [{name: first, url: "`+b.URL()+`"},
      {name: second, retry: [], paused: `+paused+`, url: "`+b.URL()+c.second+`}]`)
			}
			r := start(t, yaml("true"))
			r.accepts("{}")
			testenv.Eventually(t, "the first's message", func() bool { return len(b.Messages()) == 1 })
			testenv.Check(t, r.reload(yaml("false")))
			r.settled(model.Pending, 0)
			if c.restart {
				r.stop()
				r.run()
			} else {
				testenv.Check(t, b.Stream().DeleteMsg(t.Context(), 1))
			}
			ask[api.Redelivery](r, "POST events/redeliver?state=dead")
			r.settled(model.Pending, 0)
			history := r.event(r.events("")[0].ID).Deliveries[1].History
			if len(history) != 2 {
				t.Fatalf("the second's history is %+v, want two attempts", history)
			}
			for _, attempt := range history {
				testenv.Contains(t, attempt.Error, "dropped as a duplicate", "its own stream")
			}
		})
	}
}

func TestNATSTakesNoOrdersFromAProvider(t *testing.T) {
	t.Parallel()
	b := brokertest.NewNATS(t, new(server.Options))
	r := start(t, source(`scheme: {algorithm: hmac-sha256, signed: "{timestamp}.{body}", signature: {header: X-Signature, encoding: hex},
      timestamp: {header: X-Timestamp, format: unix}, forward_headers: [nats-rollup, Nats-Msg-Id, X-Shop]}`,
		keys, `deliver: [{url: "`+b.URL()+`"}]`))
	for _, body := range []string{"1", "2"} {
		r.post(generic(secret, now(0), body, "Nats-Rollup", "all", "Nats-Msg-Id", "same", "X-Shop", "7"), body).Want(t, http.StatusOK, "ok")
	}
	r.settled(model.Pending, 0)
	messages := b.Messages()
	if len(messages) != 2 {
		t.Fatalf("the stream has %d messages, want 2", len(messages))
	}
	for _, m := range messages {
		if m.Header["Nats-Rollup"] != "" || m.Header["Nats-Msg-Id"] != m.ID() || !strings.HasPrefix(m.ID(), "msg_") ||
			m.Header["X-Shop"] != "7" {
			t.Errorf("the headers are %v", m.Header)
		}
	}
}
