package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

func readText(t *testing.T, path ...string) string {
	return string(testenv.Must(os.ReadFile(filepath.Join(path...)))(t))
}

// A receiver is one of the README's apps, running beside a gateway.
type receiver struct {
	t       *testing.T
	site    *site.Site
	address string
	output  testenv.Log
	// printed is all that the app should have printed so far.
	printed string
}

// start runs a line of the README in a shell, in the gateway's folder.
func (r *receiver) start(line string) {
	_, port, _ := net.SplitHostPort(r.address)
	assignment, program, _ := strings.Cut(line, ") ")
	// With exec, the end of the test stops the app itself and not only the shell.
	app := exec.CommandContext(r.t.Context(), "sh", "-c", assignment+") exec "+program) //nolint:gosec // Our own README.
	app.Dir, app.Env, app.Stdout = r.site.Dir, append(os.Environ(), "PORT="+port), &r.output
	testenv.Check(r.t, app.Start())
	r.t.Cleanup(func() { _ = app.Wait() })
	testenv.Eventually(r.t, "the app", func() bool { return r.post(nil, "{}") == http.StatusUnauthorized })
}

func (r *receiver) post(header http.Header, body string) int {
	answer, _ := testenv.Do(r.t.Context(), &http.Transport{DisableKeepAlives: true}, http.MethodPost,
		"http://"+r.address+"/hooks", header, strings.NewReader(body))
	return answer.Status
}

// await waits until the app has printed these lines, and nothing else, since the last call.
func (r *receiver) await(lines ...string) {
	r.t.Helper()
	r.printed += strings.Join(lines, "\n") + "\n"
	// Python keeps the zeros at the end of an amount.
	got := func() string { return strings.ReplaceAll(r.output.String(), ".00 ", " ") }
	testenv.Eventually(r.t, r.printed, func() bool { return len(got()) >= len(r.printed) })
	if got() != r.printed {
		r.t.Fatalf("the app printed:\n%swant:\n%s", got(), r.printed)
	}
}

// It runs each line of the README's shell blocks, on ports of its own, once with each of its apps. "make test" is what
// runs this, and "make check-dist" installs.
func TestCommandsAndAppsInTheREADME(t *testing.T) {
	t.Parallel()
	readme := readText(t, "../../README.md")
	for program, file := range map[string]string{"node": "app.mjs", "python3": "app.py"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, program)
			path := testenv.Must(filepath.Abs("../../examples/receiver/" + file))(t)
			if !strings.Contains(readme, "\n"+readText(t, path)+"```\n") {
				t.Errorf("the README does not show %s as it is", file)
			}
			r := &receiver{t: t, site: site.New(t), address: testenv.FreeAddress(t)}
			own := strings.NewReplacer("127.0.0.1:3000", r.address, "go run ./cmd/postern", "postern",
				"node examples/receiver/app.mjs", program+" '"+path+"'")
			for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readme, -1) {
				for line := range strings.Lines(block[1]) {
					line, _, _ = strings.Cut(line, "#")
					r.runLine(strings.TrimSpace(own.Replace(line)))
				}
			}
			r.await("book 20 USD", "ship 1042")
			r.site.AwaitOutput("== payment.paid")
			r.checkScenarios()
			r.checkMessages()
		})
	}
}

func (r *receiver) runLine(line string) {
	t, s := r.t, r.site
	switch args, ours := strings.CutPrefix(line, "postern "); {
	case strings.HasPrefix(line, "APP_SECRET="):
		r.start(line)
	case strings.HasPrefix(line, "make "):
		testenv.Contains(t, readText(t, "../../Makefile"), "\n"+strings.Fields(line)[1]+":")
	case !ours:
		t.Errorf("nothing runs %q", line)
	case args == "dev --demo": // TestDemo runs this.
	case strings.HasPrefix(args, "dev"):
		s.Start(append(strings.Fields(args), "--listen", s.Listen, "--admin-listen", s.Admin)...)
		s.AwaitOutput("--scenario paid")
	default:
		testenv.Contains(t, s.Run(0, "", args), "1042", "paid")
	}
}

func (r *receiver) checkScenarios() {
	r.site.Run(0, "", "send --scenario underpaid")
	r.site.Run(0, "", "send --scenario shuffled --order 2 --amount 0.00000001 --currency BTC")
	r.await("book 0.00000001 BTC", "ship 2")
	r.site.Run(0, "", "send --scenario refunded --order 3 --amount 7.25")
	r.await("book 7.25 USD", "ship 3", "book -7.25 USD")
	r.site.Run(0, "", "send --scenario refunded --order 4 --url http://"+r.address+"/hooks")
	r.await("book 20 USD", "ship 4", "book -20 USD")
}

// checkMessages signs with the official library what no scenario sends.
func (r *receiver) checkMessages() {
	secret := regexp.MustCompile(`whsec_\S+`).FindString(readText(r.t, r.site.Dir, "postern.yaml"))
	signer := testenv.Must(standardwebhooks.NewWebhook(secret))(r.t)
	send := func(wantClass int, id string, age time.Duration, kind, fields, tamper string) {
		r.t.Helper()
		body := fmt.Sprintf(`{"type":"payment.%s","data":{"source":"s","kind":"payment","order_id":"5",%s}}`, kind, fields)
		at := time.Now().Add(-age)
		signature := testenv.Must(signer.Sign(id, at, []byte(body)))(r.t)
		header := testenv.Header("Webhook-Id", id, "Webhook-Timestamp", strconv.FormatInt(at.Unix(), 10),
			"Webhook-Signature", "v1,old "+signature)
		if got := r.post(header, body+tamper); got/100 != wantClass {
			r.t.Errorf("%s: the app answered %d", id, got)
		}
	}
	const large = "123456789012345678901234.000000000000000001"
	paid := `"payment_id":"p1","credit":{"amount":"` + large + `","currency":"ETH"}`
	send(4, "altered", 0, "paid", paid, " ")
	send(4, "old", time.Hour, "paid", paid, "")
	send(2, "twice", 0, "paid", paid, "")
	send(2, "twice", 0, "paid", paid, "")
	send(2, "no credit", 0, "updated", `"payment_id":"p1"`, "")
	send(2, "opening", 0, "updated", `"payment_id":"p2","credit":{"amount":"0.1","currency":"ETH"},`+
		`"opening_credit":{"amount":"0.3","currency":"ETH"}`, "")
	r.await("book "+large+" ETH", "ship 5", "book -0.2 ETH")
}
