package e2e_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

const clientSecret = "a client's secret, with é"

// guard runs a proxy on the site's public address, and no source.
func guard(s *site.Site, upstream, settings string) {
	s.Write("postern.yaml", fmt.Sprintf("admin_listen: %s\napis:\n  payouts: {listen: %q, upstream: %q, clients: "+
		"{billing: {keys: {id: k1, secret: %q}}}, %s}",
		s.Admin, s.Listen, upstream, clientSecret, settings))
	s.Start("serve")
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		//nolint:gosec // No browser reads it.
		fmt.Fprint(w, r.Header.Get("Postern-Client"), "|", r.Method, "|", r.RequestURI, "|",
			r.Header.Get("Idempotency-Key"), "|", string(body))
	}))
	t.Cleanup(upstream.Close)
	s := site.New(t)
	guard(s, upstream.URL, "")
	const target, payout = "/a%2Fb?q=x%20y&q=x+y", "{\"to\":\"Zoë %s\\n\",\n\"n\":1.10}"

	importers := map[string][]string{
		"sign.sh": {"-c", `. ./sign.sh; signed_curl "$1" GET "$2"`, "importer"},
		"sign.mjs": {"--input-type=module", "-e", `import {signedFetch} from "./sign.mjs";
			process.stdout.write(await (await signedFetch(process.argv[1] + process.argv[2])).text())`},
		"sign.py": {"-c", "import sys, urllib.request, sign\n" +
			"sys.stdout.buffer.write(urllib.request.urlopen(sign.signed_request(sys.argv[1], 'GET', sys.argv[2])).read())"},
	}
	for program, script := range map[string]string{"curl": "sign.sh", "node": "sign.mjs", "python3": "sign.py"} {
		t.Run(script, func(t *testing.T) {
			if program = testenv.Program(t, program); script == "sign.sh" {
				testenv.Program(t, "openssl")
				program = "sh"
			}
			base := "http://" + s.Listen
			run := func(method, idempotencyKey, body string, args ...string) {
				command := exec.CommandContext(t.Context(), program, args...) //nolint:gosec // Our own scripts.
				command.Dir = "../../examples/sign"
				command.Env = append(os.Environ(), "AUDIENCE=payouts", "KEY_ID=k1", "SECRET="+clientSecret,
					"IDEMPOTENCY_KEY="+idempotencyKey, "no_proxy=127.0.0.1", "PYTHONDONTWRITEBYTECODE=1")
				want := "billing|" + method + "|" + target + "|" + idempotencyKey + "|" + body
				if got, err := command.CombinedOutput(); err != nil || string(got) != want {
					t.Errorf("%q: got %s, %v", args, got, err)
				}
			}
			for _, c := range [][3]string{{"POST", "i1", payout}, {"POST", "i1", payout}, {"POST", "", ""}, {"GET", "", ""}} {
				run(c[0], c[1], c[2], script, base, c[0], target, c[2])
			}
			run("GET", "", "", script, base, "GET", target)
			run("GET", "", "", append(importers[script], base, target)...)
		})
	}

	s.Write("payout.json", payout)
	got := testenv.Must(s.Command("send", "--api", "payouts", "-X", "put", "--path", target, "-H",
		"Idempotency-Key: i2", "payout.json").CombinedOutput())(t)
	if want := "200 billing|PUT|" + target + "|i2|" + payout + "\n"; string(got) != want {
		t.Errorf("send printed %q, want %q", got, want)
	}
}

func TestThousandCopiesToTwoProcesses(t *testing.T) {
	t.Parallel()
	var reached atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	t.Cleanup(upstream.Close)
	redis := testenv.NewRedis(t)
	nodes := []*site.Site{site.New(t), site.New(t)}
	for _, s := range nodes {
		guard(s, upstream.URL, "max_drift: 10ms, nonce_cache: 100, nonces: '"+redis.URL+"'")
	}
	ready := func() {
		for _, s := range nodes {
			testenv.Eventually(t, "admission", func() bool { return s.Command("send", "--api", "payouts").Run() == nil })
		}
		reached.Store(0)
	}
	sign := func() http.Header {
		printed := testenv.Must(nodes[0].Command("send", "--api", "payouts", "--print", "-X", "POST").Output())(t)
		return testenv.Must(http.ReadRequest(bufio.NewReader(bytes.NewReader(printed))))(t).Header
	}
	flood := func(header http.Header, copies int) map[int]int {
		var mu sync.Mutex
		var senders sync.WaitGroup
		statuses := map[int]int{}
		for i := range copies {
			senders.Go(func() {
				s := nodes[i%2]
				got, _ := testenv.Do(t.Context(), s.Transport, http.MethodPost, "http://"+s.Listen, header, strings.NewReader(""))
				mu.Lock()
				defer mu.Unlock()
				statuses[got.Status]++
			})
		}
		senders.Wait()
		return statuses
	}

	for _, lose := range []func(){func() { redis.Do("FLUSHALL") }, func() {
		redis.Kill()
		if got := flood(sign(), 2); got[http.StatusServiceUnavailable] != 2 {
			t.Errorf("without Redis the answers are %v, want 503", got)
		}
		redis.Start()
	}} {
		ready()
		header := sign()
		if got := flood(header, 1000); got[200] != 1 || got[409]+got[503] != 999 || reached.Load() != 1 {
			t.Errorf("the answers are %v, and %d reached the upstream", got, reached.Load())
		}
		// Only the node that admitted this one has it in its cache, from which
		// any later request may push it.
		header = sign()
		flood(header, 1)
		lose()
		if got := flood(header, 2); !maps.Equal(got, map[int]int{409: 1, 503: 1}) {
			t.Errorf("just after the loss the answers are %v", got)
		}
		ready()
		if got := flood(header, 2); got[409]+got[503] != 2 || reached.Load() != 0 {
			t.Errorf("after the loss the answers are %v, and %d reached the upstream", got, reached.Load())
		}
	}
}
