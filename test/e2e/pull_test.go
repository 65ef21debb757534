package e2e_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

const pullToken = "a-consumers-token-0123456789"

// startPulled starts a gateway whose destination is pulled, and returns that destination's URL.
func startPulled(t *testing.T) (*site.Site, string) {
	t.Helper()
	s := site.New(t)
	s.Settings = fmt.Sprintf("deliver: {pull: {token: %s}, secret: %q, retry: [10ms, 10ms, 10ms, 10ms]}", pullToken, apptest.Secret)
	s.Configure(nil, "")
	s.Start("serve")
	return s, "http://" + s.Listen + "/pull/stripe/app"
}

func launch(t *testing.T, command *exec.Cmd) {
	t.Helper()
	testenv.Check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // The test's context has ended it.
}

func pythonConsumer(t *testing.T, address string) *exec.Cmd {
	t.Helper()
	script := testenv.Must(filepath.Abs("../../examples/receiver/pull.py"))(t)
	command := exec.CommandContext(t.Context(), testenv.Program(t, "python3"), script) //nolint:gosec // Our own example.
	command.Env = append(os.Environ(), "POSTERN_PULL_URL="+address, "POSTERN_PULL_TOKEN="+pullToken,
		"APP_SECRET="+apptest.Secret, "LEASE=3s")
	return command
}

func TestPythonConsumerSaysWhatGoesWrong(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.Header().Set("Content-Length", "100") // The answer is cut short.
			return
		}
		http.Error(w, `{"detail":"the token is missing or wrong"}`, http.StatusUnauthorized)
	}))
	defer gateway.Close()
	output, err := pythonConsumer(t, gateway.URL).CombinedOutput()
	if err == nil {
		t.Error("the consumer's exit status is 0")
	}
	testenv.Contains(t, string(output), "trying again", "the token is missing or wrong")
}

func TestPythonConsumerKilledMidLease(t *testing.T) {
	t.Parallel()
	s, address := startPulled(t)
	// The consumer prints each body. The first is more than a pipe holds, so it stalls there with a whole batch leased.
	const events = 12
	bodies := []string{strings.Replace(site.Event(0), "xxx", strings.Repeat("x", 200<<10), 1)}
	for n := 1; n < events; n++ {
		bodies = append(bodies, site.Event(n))
	}
	for _, body := range bodies {
		s.Post(body).Want(t, http.StatusOK, "ok")
	}
	doomed := pythonConsumer(t, address)
	printed := testenv.Must(doomed.StdoutPipe())(t)
	launch(t, doomed)
	stalledID := strings.TrimSpace(testenv.Must(bufio.NewReader(printed).ReadString(' '))(t))
	testenv.Check(t, doomed.Process.Kill())

	output, successor := new(testenv.Log), pythonConsumer(t, address)
	successor.Stdout, successor.Stderr = output, output
	launch(t, successor)
	s.AwaitDrained()
	testenv.Eventually(t, "the last line", func() bool { return strings.Contains(output.String(), bodies[events-1]) })
	for n, body := range bodies {
		at := strings.Index(output.String(), body)
		if at < 0 || n%4 > 0 && at < strings.Index(output.String(), bodies[n-1]) {
			t.Errorf("event %d is missing, or came before the earlier event of its charge", n)
		}
	}
	testenv.Contains(t, output.String(), stalledID+" "+bodies[0])
	testenv.Contains(t, s.Run(0, "", "events show "+stalledID), "the lease ran out", "delivered")
}

func TestListen(t *testing.T) {
	t.Parallel()
	s, address := startPulled(t)
	var refusals atomic.Int32
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, got apptest.Received) {
		if got.Body == site.Event(1) && refusals.Add(1) == 1 {
			http.Error(w, "the ledger is \x1b[31mlocked", http.StatusInternalServerError)
		}
	})
	// The laptop has no configuration file, and its app is not running yet.
	laptop, output, appAddress := site.New(t), new(testenv.Log), testenv.FreeAddress(t)
	laptop.Env, laptop.Output = []string{"POSTERN_PULL_TOKEN=" + pullToken}, output
	laptop.Process = laptop.Command("listen", address, "--forward", "http://"+appAddress+"/hooks")
	laptop.Process.Stdout, laptop.Process.Stderr = output, output
	launch(t, laptop.Process)
	laptop.AwaitOutput("Connected to " + address)
	s.Post(site.Event(0)).Want(t, http.StatusOK, "ok")
	laptop.AwaitOutput("the app is not running")

	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(app.URL))(t)))
	testenv.Check(t, front.Listener.Close())
	front.Listener = testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", appAddress))(t)
	front.Start()
	t.Cleanup(front.Close)
	if got := app.Await(1)[0]; got.Body != site.Event(0) || got.Header.Get("Postern-Attempt") != "2" || got.Path != "/hooks" {
		t.Errorf("the app got %+v", got)
	}
	s.AwaitDrained()

	s.Stop(syscall.SIGKILL)
	laptop.AwaitOutput("will keep trying")
	s.Start("serve")
	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	id := app.Await(3)[2].ID()
	s.AwaitDrained()
	if status := laptop.Stop(syscall.SIGINT); status != 0 || strings.Contains(output.String(), "\x1b") {
		t.Errorf("exit status %d, after %q", status, output)
	}
	testenv.Contains(t, output.String(), "stripe  <- pulled  charge.updated  ch_0", "stripe  -> app failed  "+id+"  attempt 1  HTTP 500",
		"-> app delivered  "+id+"  attempt 2  HTTP 200")
	testenv.Contains(t, s.Run(0, "", "events show "+id), "answered 500", "the ledger is")
}

func TestListenExplainsMistakes(t *testing.T) {
	t.Parallel()
	s, address := startPulled(t)
	laptop, forward := site.New(t), " --forward http://127.0.0.1:3000"
	testenv.Contains(t, laptop.Run(2, "", "listen "+address+forward), "set POSTERN_PULL_TOKEN")
	laptop.Env = []string{"POSTERN_PULL_TOKEN=another-token-0123456789"}
	testenv.Contains(t, laptop.Run(1, "", "listen "+address+"/lease"+forward), "POSTERN_PULL_TOKEN is wrong")
	testenv.Contains(t, laptop.Run(2, "", "listen "+address), "--forward must be")
	testenv.Contains(t, laptop.Run(2, "", "listen "+s.URL+forward), "must end with /pull/SOURCE/NAME")
	testenv.Contains(t, laptop.Run(1, "", "listen http://"+s.Admin+"/pull/stripe/app"+forward), "consumers pull from the public one")
	testenv.Contains(t, laptop.Run(1, "", "listen "+strings.Replace(address, "http", "https", 1)+forward), "HTTP response")
}

func TestEventsShowSaysWhenALeaseEnds(t *testing.T) {
	t.Parallel()
	s, address := startPulled(t)
	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	testenv.Contains(t, s.Run(0, "", "events show evt_1"), "to app: pending, due ")
	testenv.Must(testenv.Do(t.Context(), s.Transport, http.MethodPost, address+"/lease?for=1h",
		testenv.Header("Authorization", "Bearer "+pullToken), nil))(t)
	testenv.Contains(t, s.Run(0, "", "events show evt_1"), "to app: pending, leased by a consumer until ")
}
