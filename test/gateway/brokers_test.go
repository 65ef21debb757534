package gateway_test

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/brokertest"
)

// eachBroker runs a test on both kinds. Secure is nil for no TLS.
func eachBroker(t *testing.T, secure *tls.Config, test func(*testing.T, brokertest.Broker)) {
	t.Run("nats", func(t *testing.T) {
		t.Parallel()
		test(t, brokertest.NewNATS(t, &server.Options{TLSConfig: secure}))
	})
	t.Run("kafka", func(t *testing.T) {
		t.Parallel()
		if secure == nil {
			test(t, brokertest.NewKafka(t))
		} else {
			test(t, brokertest.NewKafka(t, kfake.TLS(secure)))
		}
	})
}

// publishing returns a configuration that delivers payments to a broker.
func publishing(url, more string) string {
	return source("provider: generic", keys, "object_id: invoice", `deliver: [{url: "`+url+`", `+more+`}]`)
}

// tireless keeps a delivery pending for as long as a test has its broker away.
func tireless(timeout string) string {
	return "timeout: " + timeout + ", breaker: {cooldown: 50ms}, retry: [" + strings.Repeat("100ms, ", 2000) + "]"
}

func (r *rig) attemptsAt(id string) []api.Attempt { return r.event(id).Deliveries[0].History }

// publishOnce sends one new event where there are no retries. It returns the
// attempt's error, which is empty for success.
func (r *rig) publishOnce() string {
	r.t.Helper()
	invoice := "once" + strconv.Itoa(len(r.events("")))
	r.accepts(payment(invoice, "finished"))
	r.settled(model.Pending, 0)
	events := r.events("")
	return r.attemptsAt(events[slices.IndexFunc(events, func(e api.EventSummary) bool { return e.Object == invoice })].ID)[0].Error
}

// awaitFailure waits for an attempt whose error has that text.
func (r *rig) awaitFailure(text string) {
	r.t.Helper()
	testenv.Eventually(r.t, "an attempt to fail with "+text, func() bool {
		return slices.ContainsFunc(r.log.Lines("attempt"),
			func(line map[string]string) bool { return strings.Contains(line["error"], text) })
	})
}

// A login is one way to configure a destination, and what comes of it.
type login struct {
	userinfo, settings string
	// failure is part of the attempt's error, or empty for success.
	failure string
}

// tryLogins reloads one gateway with each login. Passwords start with hunter2.
func tryLogins(t *testing.T, b brokertest.Broker, logins ...login) {
	t.Helper()
	r := start(t, publishing(b.URL(), ""))
	for _, l := range logins {
		testenv.Check(t, r.reload(publishing(strings.Replace(b.URL(), "://", "://"+l.userinfo, 1), "retry: [], "+l.settings)))
		// A worker hears of a reload a moment later, and of a restart at once.
		r.stop()
		r.run()
		got := r.publishOnce()
		if !strings.Contains(got, l.failure) || l.failure == "" && got != "" || strings.Contains(got, "hunter2") {
			t.Errorf("%+v: the attempt's error is %q", l, got)
		}
	}
	if strings.Contains(r.log.String(), "hunter2") {
		t.Errorf("a password is in the log:\n%s", r.log)
	}
}

// sequences returns each object's sequence numbers as stored, less those that
// repeat the one before.
func sequences(messages []brokertest.Message) map[string][]string {
	got := map[string][]string{}
	for _, m := range messages {
		object := m.Header["Postern-Object"]
		got[object] = slices.Compact(append(got[object], m.Header["Postern-Sequence"]))
	}
	return got
}

func TestBrokerMessage(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		r := start(t, publishing(b.URL(), "secret: "+apptest.Secret))
		const body = `{"type":"paid\r\nNats-Rollup: all", "invoice":"é", "status":"finished", "n":1.10}`
		r.post(generic(secret, now(0), body, "X-Webhook-Id", "w1", "Content-Type", "application/json", "Postern-Source",
			"bank"), body).Want(t, http.StatusOK, "ok")
		e, got := r.settled(model.Delivered, 1)[0], b.Messages()[0]

		header := http.Header{}
		for name, value := range got.Header {
			header.Set(name, value)
		}
		testenv.Check(t, testenv.Must(standardwebhooks.NewWebhook(apptest.Secret))(t).Verify([]byte(got.Body), header))
		testenv.Contains(t, got.Header["traceparent"], "00-"+e.TraceID+"-")
		for _, varying := range []string{"traceparent", "webhook-signature", "webhook-timestamp"} {
			delete(got.Header, varying)
		}
		want := brokertest.Message{Partition: got.Partition, Body: body, Header: map[string]string{
			"webhook-id": e.ID, "content-type": "application/json", "X-Webhook-Id": "w1", "Postern-Source": "shop", "Postern-Attempt": "1",
			"Postern-Event-Type": "paid%0D%0ANats-Rollup: " +
				"all", "Postern-Object": "%C3%A9", "Postern-Status": "finished", "Postern-Sequence": "1",
		}}
		if _, kafka := b.(*brokertest.Kafka); kafka {
			want.Key = []byte("é")
		} else {
			want.Header["Nats-Msg-Id"] = e.ID
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("message (-want +got):\n%s", diff)
		}
	})
}

func TestBrokerUnsignedCloudEventWithoutObject(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		r := start(t, publishing(b.URL(), "format: cloudevents"))
		r.accepts(`{"n": 1.10}`)
		e, got := r.settled(model.Delivered, 1)[0], b.Messages()[0]
		var event struct {
			ID   string
			Data json.RawMessage
		}
		testenv.Check(t, json.Unmarshal([]byte(got.Body), &event))
		if event.ID != e.ID || string(event.Data) != `{"n": 1.10}` || got.Key != nil ||
			got.Header["content-type"] != "application/cloudevents+json" || got.Header["webhook-signature"] != "" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestBrokerOutagesLoseNothingAndKeepOrder(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		b.Stop()
		r := start(t, publishing(b.URL(), tireless("1s")))
		want, sent := map[string][]string{}, 0
		// The first outage precedes any connection, and the second breaks one.
		for outage := range 2 {
			if outage > 0 {
				b.Stop()
			}
			before, attempts := sent, len(r.log.Lines("attempt"))
			for range 3 {
				for _, invoice := range []string{"A", "B", "C", "D"} {
					sent++
					r.accepts(payment(invoice, "step"+strconv.Itoa(sent)))
					want[invoice] = append(want[invoice], strconv.Itoa(len(want[invoice])+1))
				}
			}
			testenv.Eventually(t, "failed attempts", func() bool { return len(r.log.Lines("attempt")) >= attempts+4 })
			if n := len(r.events("state=delivered")); n != before {
				t.Fatalf("%d events are delivered with the broker away, want %d", n, before)
			}
			b.Start()
			r.settled(model.Delivered, sent)
		}
		messages, partitions := b.Messages(), map[string]int32{}
		if diff := cmp.Diff(want, sequences(messages)); diff != "" {
			t.Errorf("order (-want +got):\n%s", diff)
		}
		for _, m := range messages {
			if first, seen := partitions[string(m.Key)]; seen && first != m.Partition {
				t.Errorf("the key %s is in partitions %d and %d", m.Key, first, m.Partition)
			}
			partitions[string(m.Key)] = m.Partition
		}
		testenv.Contains(t, r.log.String(), `"error":"connect to `)
	})
}

func TestBrokerMustAcknowledge(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		b.Acknowledge(false)
		r := start(t, publishing(b.URL(), tireless("1s")))
		r.accepts(payment("A", "confirming"))
		r.accepts(payment("A", "finished"))
		testenv.Eventually(t, "the message to be stored", func() bool { return len(b.Messages()) > 0 })
		r.awaitFailure("no answer within 1s")
		if n := len(r.events("state=pending")); n != 2 {
			t.Fatalf("%d events are pending without an acknowledgement, want 2", n)
		}
		b.Acknowledge(true)
		r.settled(model.Delivered, 2)
		messages := b.Messages()
		if diff := cmp.Diff(map[string][]string{"A": {"1", "2"}}, sequences(messages)); diff != "" {
			t.Errorf("order (-want +got):\n%s", diff)
		}
		if _, nats := b.(*brokertest.NATS); nats && len(messages) != 2 {
			t.Errorf("the stream has %d messages, want each event once", len(messages))
		}
	})
}

func TestBrokerWithoutStreamOrTopic(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		b.Delete()
		r := start(t, publishing(b.URL(), "retry: []"))
		testenv.Contains(t, r.publishOnce(), brokertest.Topic, "; create ")
		b.Create(1 << 20)
		ask[api.Redelivery](r, "POST events/redeliver?state=dead")
		if e, got := r.settled(model.Delivered, 1)[0], b.Messages(); len(got) != 1 || got[0].ID() != e.ID {
			t.Errorf("got %+v, want only %s", got, e.ID)
		}
	})
}

func TestBrokerStreamOrTopicMadeAgain(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		r := start(t, publishing(b.URL(), tireless("1s")))
		r.accepts(payment("A", "confirming"))
		r.settled(model.Delivered, 1)
		b.Delete()
		b.Create(1 << 20)
		r.accepts(payment("A", "finished"))
		r.settled(model.Delivered, 2)
		if diff := cmp.Diff(map[string][]string{"A": {"2"}}, sequences(b.Messages())); diff != "" {
			t.Errorf("messages (-want +got):\n%s", diff)
		}
	})
}

func TestBrokerRefusesOnlyWhatIsTooLarge(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		b.Delete()
		b.Create(4 << 10)
		// Released together, the small ones share Kafka's batches with the large.
		const settings = "retry: [], breaker: {failures: 1, cooldown: 1h}"
		r := start(t, publishing(b.URL(), "paused: true, "+settings))
		for i := range 12 {
			r.accepts(strconv.Itoa(i) + strings.Repeat("x", []int{2 << 10, 2 << 10, 8 << 10}[i%3]))
		}
		r.accepts(strings.Repeat("x", 1<<20))
		testenv.Check(t, r.reload(publishing(b.URL(), settings)))
		r.settled(model.Pending, 0)
		for _, e := range r.events("state=dead") {
			testenv.Contains(t, r.attemptsAt(e.ID)[0].Error, "too large", "; raise its max")
		}
		if delivered, stored := len(r.events("state=delivered")), len(b.Messages()); delivered != 8 || stored != 8 {
			t.Errorf("%d are delivered and %d stored, want 8", delivered, stored)
		}
		testenv.Contains(t, r.metrics(), `postern_breaker_open{destination="app",source="shop"} 0`)
	})
}

func TestBrokerTLS(t *testing.T) {
	t.Parallel()
	ca, otherCA := testenv.NewCA(t), testenv.NewCA(t)
	trust := "tls: {ca_file: '" + ca.File + "'"
	pair := func(issuer *testenv.CA) string {
		certFile, keyFile := issuer.Issue("postern")
		return trust + ", cert_file: '" + certFile + "', key_file: '" + keyFile + "'}"
	}
	t.Run("server", func(t *testing.T) {
		eachBroker(t, ca.Server(tls.NoClientCert), func(t *testing.T, b brokertest.Broker) {
			tryLogins(t, b, login{settings: trust + "}"}, login{settings: "tls: true", failure: "certificate"},
				login{settings: "tls: {ca_file: '" + otherCA.File + "'}", failure: "unknown authority"})
		})
	})
	t.Run("mutual", func(t *testing.T) {
		eachBroker(t, ca.Server(tls.RequireAndVerifyClientCert), func(t *testing.T, b brokertest.Broker) {
			tryLogins(t, b, login{settings: pair(ca)}, login{settings: trust + "}", failure: "connect to"},
				login{settings: pair(otherCA), failure: "connect to"})
		})
	})
	t.Run("not offered", func(t *testing.T) {
		// NATS starts in the clear, so its client could carry on without TLS.
		tryLogins(t, brokertest.NewNATS(t, new(server.Options)), login{settings: trust + "}", failure: "does not offer it"})
	})
}

func TestBrokerReloadTakesChangedFiles(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	eachBroker(t, ca.Server(tls.NoClientCert), func(t *testing.T, b brokertest.Broker) {
		file := testenv.NewCA(t).File
		r := start(t, publishing(b.URL(), "tls: {ca_file: '"+file+"'}, "+tireless("15s")))
		r.accepts("{}")
		r.awaitFailure("unknown authority")
		testenv.Check(t, os.WriteFile(file, testenv.Must(os.ReadFile(ca.File))(t), 0o600))
		testenv.Eventually(t, "the change to be seen", r.loader.Changed)
		testenv.Check(t, r.Reload(t.Context(), r.loader.Load))
		r.settled(model.Delivered, 1)
	})
}

func TestBrokerListMayNameAServerThatIsAway(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		r := start(t, publishing(strings.Replace(b.URL(), "://", "://"+testenv.FreeAddress(t)+",", 1), "retry: []"))
		if got := r.publishOnce(); got != "" {
			t.Errorf("the attempt failed: %s", got)
		}
	})
}
