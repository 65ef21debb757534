package gateway_test

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/brokertest"
)

func TestKafkaSASL(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			b := brokertest.NewKafka(t, kfake.TLS(ca.Server(tls.NoClientCert)), kfake.EnableSASL(),
				kfake.Superuser(strings.ToUpper(mechanism), "ann", "hunter2/@,"))
			settings := "tls: {ca_file: '" + ca.File + "'}, sasl: " + mechanism
			tryLogins(t, b, login{settings: settings + ", username: ann, password: 'hunter2/@,'"},
				login{settings: settings, userinfo: "ann:hunter2%2F%40,@"},
				login{settings: settings, userinfo: "ann:hunter2@", failure: "username and password"})
			if n := b.Count(); n != 2 {
				t.Errorf("the topic has %d records, want 2", n)
			}
		})
	}
}

func TestKafkaForbiddenTopic(t *testing.T) {
	t.Parallel()
	b := brokertest.NewKafka(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "ann", "hunter2"))
	tryLogins(t, b, login{userinfo: "ann:hunter2@", settings: "sasl: plain", failure: "grant this user Write"})
}

func TestKafkaProducerIsIdempotentAndWaitsForAllReplicas(t *testing.T) {
	t.Parallel()
	b := brokertest.NewKafka(t)
	// The first request is stored but not confirmed, so the producer repeats it.
	repeated := b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicasAfterAppend,
		When: func(request kmsg.Request) bool {
			produce, ok := request.(*kmsg.ProduceRequest)
			return ok && produce.Acks == -1
		}})
	r := start(t, publishing(b.URL(), "retry: [], timeout: 1m"))
	if got := r.publishOnce(); got != "" || repeated.Hits() != 1 || b.Count() != 1 {
		t.Errorf("the error is %q, with %d faults and %d records; want none, 1 and 1", got, repeated.Hits(), b.Count())
	}
}

func TestKafkaTakesWhatTheTopicAllows(t *testing.T) {
	t.Parallel()
	b := brokertest.NewKafka(t)
	b.Delete()
	b.Create(2 << 20)
	r := start(t, publishing(b.URL(), "retry: []"))
	r.accepts(strings.Repeat("x", 1<<20))
	r.settled(model.Pending, 0)
	testenv.Contains(t, r.attemptsAt(r.events("")[0].ID)[0].Response, "offset 0")
}
