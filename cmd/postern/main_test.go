package main_test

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
)

func TestDevFromNothing(t *testing.T) {
	t.Parallel()
	s, app := newSite(t), testenv.NewApp(t, nil)
	s.start("dev", "--forward", app.URL, "--listen", s.listen, "--admin-listen", s.admin)
	s.awaitOutput("send --source stripe")

	// The user gives their app's secret, and takes the provider's from the file.
	starter := string(testenv.Must(os.ReadFile(filepath.Join(s.dir, "postern.yaml")))(t))
	secrets := regexp.MustCompile(`secret: (\S+)`).FindAllStringSubmatch(starter, -1)
	s.secret = secrets[0][1]
	s.write("postern.yaml", strings.Replace(starter, secrets[1][1], testenv.AppSecret, 1))
	s.awaitOutput("configuration reloaded")

	s.post(event(1)).Want(t, http.StatusOK, "ok")
	if got := app.Await(1)[0]; got.Body != event(1) || got.Header.Get("Postern-Event-Type") != "charge.updated" {
		t.Errorf("the app got %+v", got)
	}
	s.awaitOutput("-> app delivered")

	s.secret += "\n"
	s.post(event(2)).Want(t, http.StatusUnauthorized, "unauthorized")
	s.awaitOutput("why: the signature matches key \"v1\" with a newline")
	if status := s.stop(syscall.SIGINT); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("dev", "--demo", "--listen", s.listen, "--admin-listen", s.admin)
	s.awaitOutput("stale_timestamp")
	testenv.Contains(t, s.output.String(), "200 verified", "200 duplicate", "200 replay", "bad_signature")
}

// Senders repeat what was not acknowledged, as providers do, and now and then
// what was.
func TestKilledUnderLoad(t *testing.T) {
	t.Parallel()
	const kills, senders = 15, 16
	s, app := newSite(t), testenv.NewApp(t, nil)
	s.configure(app, "")

	var next, acknowledged atomic.Int64
	var finish atomic.Bool
	var sending sync.WaitGroup
	defer sending.Wait()
	defer finish.Store(true)
	var acked sync.Map
	for range senders {
		sending.Go(func() {
			for n := int(next.Add(1)); !finish.Load(); {
				if s.post(event(n)).Status != http.StatusOK {
					time.Sleep(5 * time.Millisecond)
					continue
				}
				acked.Store(n, true)
				acknowledged.Add(1)
				if old := n - 40; n%10 == 0 {
					if _, known := acked.Load(old); known && s.post(event(old)).Body == "ok" {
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
		s.start("serve")
		testenv.Eventually(t, "load", func() bool { return acknowledged.Load() > goal })
		s.stop(syscall.SIGKILL)
	}
	// What is delivered from here on can come only from the store.
	finish.Store(true)
	sending.Wait()
	s.start("serve")
	s.awaitDrained()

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
		if _, known := acked.Load(n); known && idOf[event(n)] == "" {
			t.Errorf("event %d was acknowledged and lost", n)
		}
	}
	repeats := len(received) - len(idOf)
	if len(bodyOf) != len(idOf) || repeats > kills*concurrency {
		t.Errorf("%d events under %d ids, and %d repeats where at most %d were in flight", len(idOf), len(bodyOf), repeats, kills*concurrency)
	}
	t.Logf("%d acknowledged, %d delivered, %d repeated", acknowledged.Load(), len(idOf), repeats)
}

func TestSIGTERMFinishesTheAttempt(t *testing.T) {
	t.Parallel()
	s, release := newSite(t), make(chan struct{})
	app := testenv.NewApp(t, func(_ http.ResponseWriter, r *http.Request, _ testenv.Received) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	s.configure(app, "shutdown_timeout: 5m")
	s.start("serve")
	s.post(event(1)).Want(t, http.StatusOK, "ok")
	app.Await(1)
	testenv.Check(t, s.process.Process.Signal(syscall.SIGTERM))
	s.awaitOutput("stopping")
	close(release)
	testenv.Check(t, s.process.Wait())
	s.start("serve")
	s.awaitDrained()
	if n := len(app.Received()); n != 1 {
		t.Errorf("%d deliveries, want 1", n)
	}
}

// certify writes a new certificate, and trusts that one alone.
func (s *site) certify() {
	public, private, err := ed25519.GenerateKey(nil)
	testenv.Check(s.t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: testenv.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))(s.t)})
	s.write("cert.pem", string(certificate))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testenv.Must(x509.MarshalPKCS8PrivateKey(private))(s.t)})))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	s.transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
}

func TestTLSAndReloads(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.certify()
	s.configure(nil, "tls: {cert_file: cert.pem, key_file: key.pem}")
	s.start("serve")
	s.post(event(1)).Want(t, http.StatusBadRequest, "this address speaks HTTPS\n")
	s.url = strings.Replace(s.url, "http", "https", 1)
	s.post(event(1)).Want(t, http.StatusOK, "ok")
	testenv.Contains(t, string(testenv.Must(s.command("send").CombinedOutput())(t)), "200 ok")

	testenv.Check(t, s.process.Process.Signal(syscall.SIGHUP))
	s.awaitOutput("configuration reloaded")

	s.write("key.pem", "half written")
	s.awaitOutput("the old configuration is still running")
	s.post(event(2)).Want(t, http.StatusOK, "ok")

	s.certify()
	testenv.Eventually(t, "the new certificate", func() bool { return s.post(event(3)).Status == http.StatusOK })
}

func TestBlockedLogHoldsUpNoAnswer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.configure(nil, "")
	unread, log, err := os.Pipe()
	testenv.Check(t, err)
	command := s.command("serve")
	command.Stderr = log
	s.launch(command)
	testenv.Check(t, log.Close())
	for n := range 600 {
		if n == 500 {
			testenv.Check(t, unread.Close())
		}
		s.post(event(n)).Want(t, http.StatusOK, "ok")
	}
}
