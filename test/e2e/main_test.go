package e2e_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/checkout"
	"github.com/postern/postern/test/internal/site"
)

func TestMain(m *testing.M) { checkout.Main(m, "cmd/postern") }

func TestDevFromNothing(t *testing.T) {
	t.Parallel()
	s, app := site.New(t), apptest.New(t, nil)
	s.Start("dev", "--forward", app.URL, "--listen", s.Listen, "--admin-listen", s.Admin)
	s.AwaitOutput("send --source stripe")

	// The user gives their app's secret, and takes the provider's from the file.
	starter := string(testenv.Must(os.ReadFile(filepath.Join(s.Dir, "postern.yaml")))(t))
	secrets := regexp.MustCompile(`secret: (\S+)`).FindAllStringSubmatch(starter, -1)
	s.Secret = secrets[0][1]
	s.Write("postern.yaml", strings.Replace(starter, secrets[1][1], apptest.Secret, 1))
	s.AwaitOutput("configuration reloaded")

	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	if got := app.Await(1)[0]; got.Body != site.Event(1) || got.Header.Get("Postern-Event-Type") != "charge.updated" {
		t.Errorf("the app got %+v", got)
	}
	s.AwaitOutput("-> app delivered")

	s.Secret += "\n"
	s.Post(site.Event(2)).Want(t, http.StatusUnauthorized, "unauthorized")
	s.AwaitOutput("why: the signature matches key \"v1\" with a newline")
	if status := s.Stop(syscall.SIGINT); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Start("dev", "--demo", "--listen", s.Listen, "--admin-listen", s.Admin)
	s.AwaitOutput("stale_timestamp")
	testenv.Contains(t, s.Output.String(), "200 verified", "200 duplicate", "200 replay", "bad_signature")
	s.Await(`"review":"short"`, "payments list --source demo-crypto --json --review short")
	s.Await(`"review":"order_already_paid"`, "payments list --source demo-crypto --json --review order_already_paid")
	s.Await(`"outcome":"refunded"`, "payments list --source demo-crypto --json --outcome refunded")
}

func TestDemoLeavesARealStoreAlone(t *testing.T) {
	t.Parallel()
	s, temporary := site.New(t), t.TempDir()
	s.Env = []string{"TMPDIR=" + temporary}
	app := apptest.New(t, nil)
	s.Configure(app, "")
	s.Start("serve")
	s.Stop(syscall.SIGTERM)

	s.Start("dev", "--demo")
	s.AwaitOutput("stale_timestamp")
	if got := app.Received(); len(got) > 0 {
		t.Errorf("the real app got %d made-up events", len(got))
	}
	if answer := s.Post(site.Event(1)); answer.Status != 0 {
		t.Errorf("the demo answered a real callback with %d", answer.Status)
	}
	s.Stop(syscall.SIGTERM)
	if left := testenv.Must(os.ReadDir(temporary))(t); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
	s.Start("serve")
	testenv.Contains(t, s.Run(0, "", "events list"), "No events match")
	s.Run(1, "", "events list --source demo-crypto")
}

// Senders repeat what was not acknowledged, as providers do, and now and then
// what was.
func TestKilledUnderLoad(t *testing.T) {
	t.Parallel()
	const kills, senders = 15, 16
	s, app := site.New(t), apptest.New(t, nil)
	s.Configure(app, "")

	var next, acknowledged atomic.Int64
	var finish atomic.Bool
	var sending sync.WaitGroup
	defer sending.Wait()
	defer finish.Store(true)
	var acked sync.Map
	for range senders {
		sending.Go(func() {
			for n := int(next.Add(1)); !finish.Load(); {
				if s.Post(site.Event(n)).Status != http.StatusOK {
					time.Sleep(5 * time.Millisecond)
					continue
				}
				acked.Store(n, true)
				acknowledged.Add(1)
				if old := n - 40; n%10 == 0 {
					if _, known := acked.Load(old); known && s.Post(site.Event(old)).Body == "ok" {
						t.Errorf("event %d was acknowledged, and is new again", old)
					}
				}
				n = int(next.Add(1))
			}
		})
	}
	random := mathrand.New(mathrand.NewPCG(1, 2))
	for range kills {
		goal := acknowledged.Load() + 100 + random.Int64N(400)
		s.Start("serve")
		testenv.Eventually(t, "load", func() bool { return acknowledged.Load() > goal })
		s.Stop(syscall.SIGKILL)
	}
	// What is delivered from here on can come only from the store.
	finish.Store(true)
	sending.Wait()
	s.Start("serve")
	s.AwaitDrained()

	idOf, bodyOf, sequenceOf := map[string]string{}, map[string]string{}, map[string]int{}
	received := app.Received()
	for _, d := range received {
		if id, seen := idOf[d.Body]; seen && id != d.ID() {
			t.Errorf("%.20s came as both %s and %s", d.Body, id, d.ID())
		} else if !seen {
			object := d.Header.Get("Postern-Object")
			if sequenceOf[object]++; d.Header.Get("Postern-Sequence") != strconv.Itoa(sequenceOf[object]) {
				t.Errorf("%.20s came out of order", d.Body)
			}
		}
		idOf[d.Body], bodyOf[d.ID()] = d.ID(), d.Body
	}
	for n := range int(next.Load()) + 1 {
		if _, known := acked.Load(n); known && idOf[site.Event(n)] == "" {
			t.Errorf("event %d was acknowledged and lost", n)
		}
	}
	repeats := len(received) - len(idOf)
	if len(bodyOf) != len(idOf) || repeats > kills*site.Concurrency {
		t.Errorf("%d events under %d ids, and %d repeats where at most %d were in flight", len(idOf), len(bodyOf),
			repeats, kills*site.Concurrency)
	}
	t.Logf("%d acknowledged, %d delivered, %d repeated", acknowledged.Load(), len(idOf), repeats)
}

func TestSIGTERMFinishesTheAttempt(t *testing.T) {
	t.Parallel()
	s, release := site.New(t), make(chan struct{})
	app := apptest.New(t, func(_ http.ResponseWriter, r *http.Request, _ apptest.Received) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	s.Configure(app, "shutdown_timeout: 5m")
	s.Start("serve")
	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	app.Await(1)
	testenv.Check(t, s.Process.Process.Signal(syscall.SIGTERM))
	s.AwaitOutput("stopping")
	close(release)
	testenv.Check(t, s.Process.Wait())
	s.Start("serve")
	s.AwaitDrained()
	if n := len(app.Received()); n != 1 {
		t.Errorf("%d deliveries, want 1", n)
	}
}

// certify writes a new certificate, and trusts that one alone.
func certify(s *site.Site) {
	public, private, err := ed25519.GenerateKey(nil)
	testenv.Check(s.T, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE",
		Bytes: testenv.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))(s.T)})
	s.Write("cert.pem", string(certificate))
	s.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY",
		Bytes: testenv.Must(x509.MarshalPKCS8PrivateKey(private))(s.T)})))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	s.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
}

func TestTLSAndReloads(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	certify(s)
	s.Configure(nil, "tls: {cert_file: cert.pem, key_file: key.pem}")
	s.Start("serve")
	s.Post(site.Event(1)).Want(t, http.StatusBadRequest, "this address speaks HTTPS\n")
	s.URL = strings.Replace(s.URL, "http", "https", 1)
	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	testenv.Contains(t, string(testenv.Must(s.Command("send").CombinedOutput())(t)), "200 ok")

	testenv.Check(t, s.Process.Process.Signal(syscall.SIGHUP))
	s.AwaitOutput("configuration reloaded")

	s.Write("key.pem", "half written")
	s.AwaitOutput("the old configuration is still running")
	s.Post(site.Event(2)).Want(t, http.StatusOK, "ok")

	certify(s)
	testenv.Eventually(t, "the new certificate", func() bool { return s.Post(site.Event(3)).Status == http.StatusOK })
}

func TestBlockedLogHoldsUpNoAnswer(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Configure(nil, "")
	unread, log, err := os.Pipe()
	testenv.Check(t, err)
	command := s.Command("serve")
	command.Stderr = log
	s.Launch(command)
	testenv.Check(t, log.Close())
	for n := range 600 {
		if n == 500 {
			testenv.Check(t, unread.Close())
		}
		s.Post(site.Event(n)).Want(t, http.StatusOK, "ok")
	}
}
