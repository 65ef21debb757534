// Package helm_test checks the chart with Helm, a real API server and the real binary. No kubelet runs, so no pod does.
// Run it with "make test-helm".
package helm_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
)

var (
	helm      = flag.String("helm", "", "the path of helm; without it, no test runs")
	kubectl   = flag.String("kubectl", "", "the path of kubectl")
	apiServer = flag.String("kube-apiserver", "", "the path of kube-apiserver")
	etcd      = flag.String("etcd", "", "the path of etcd")
)

const chart = checkout.Root + "/deploy/helm/postern"

func TestMain(m *testing.M) {
	flag.Parse()
	if *helm == "" {
		fmt.Println(`The chart is tested by "make test-helm".`)
		return
	}
	checkout.Main(m, "cmd/postern")
}

// A client runs helm and kubectl with a home of its own, so that they cannot find the user's clusters.
type client struct {
	t         *testing.T
	home      string
	namespace string
}

func (c client) kubeconfig() string { return filepath.Join(c.home, "kubeconfig") }

func (c client) try(program, stdin string, args ...string) (stdout, stderr string, err error) {
	command := exec.CommandContext(c.t.Context(), program, append(args, "--namespace="+c.namespace)...) //nolint:gosec // A test's input.
	var out, problems bytes.Buffer
	command.Env = []string{"HOME=" + c.home, "KUBECONFIG=" + c.kubeconfig()}
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &out, &problems
	err = command.Run()
	return out.String(), problems.String(), err
}

// run fails the test on a warning too. That is how the server reports an unknown field, or a pod template that it would
// not admit.
func (c client) run(program, stdin string, args ...string) string {
	c.t.Helper()
	stdout, stderr, err := c.try(program, stdin, args...)
	if err != nil || stderr != "" {
		c.t.Fatalf("%s %v: %v\n%s%s", filepath.Base(program), args, err, stdout, stderr)
	}
	return stdout
}

// get reads an object, such as service/postern, from the API server.
func get[T any](c client, name string) (object T) {
	c.t.Helper()
	testenv.Check(c.t, json.Unmarshal([]byte(c.run(*kubectl, "", "get", name, "--output=json")), &object))
	return object
}

func startProcess(t *testing.T, program string, args ...string) {
	log := new(testenv.Log)
	command := exec.CommandContext(t.Context(), program, args...) //nolint:gosec // A test's input.
	command.Env, command.Stdout, command.Stderr = []string{}, log, log
	testenv.Check(t, command.Start())
	t.Cleanup(func() {
		_ = command.Wait() // The test's context has ended it.
		if text := log.String(); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", program, text[max(0, len(text)-2000):])
		}
	})
}

// startCluster starts etcd and an API server on loopback.
func startCluster(t *testing.T) client {
	c := client{t: t, home: t.TempDir(), namespace: "default"}
	store, peer, address := "http://"+testenv.FreeAddress(t), "http://"+testenv.FreeAddress(t), testenv.FreeAddress(t)
	startProcess(t, *etcd, "--data-dir="+filepath.Join(c.home, "etcd"),
		"--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)

	ca, token, tokens := testenv.NewCA(t), rand.Text(), filepath.Join(c.home, "tokens.csv")
	host, port, _ := net.SplitHostPort(address)
	certFile, keyFile := ca.Issue(host)
	testenv.Check(t, os.WriteFile(tokens, []byte(token+",tester,1,system:masters\n"), 0o600))
	startProcess(t, *apiServer, "--etcd-servers="+store,
		"--bind-address="+host, "--secure-port="+port, "--advertise-address="+host, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile,
		"--token-auth-file="+tokens, "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=https://"+address,
		"--service-account-key-file="+certFile, "--service-account-signing-key-file="+keyFile)
	testenv.Check(t, os.WriteFile(c.kubeconfig(), fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, address, ca.File, token), 0o600))
	testenv.Eventually(t, "the API server", func() bool {
		_, _, err := c.try(*kubectl, "", "get", "--raw=/readyz")
		return err == nil
	})
	t.Log(c.run(*helm, "", "version", "--short"), c.run(*kubectl, "", "version"))

	c.run(*kubectl, "", "create", "--filename=testdata/servicemonitor-crd.yaml")
	testenv.Eventually(t, "the type ServiceMonitor", func() bool {
		_, _, err := c.try(*kubectl, "", "get", "servicemonitors")
		return err == nil
	})
	return c
}

// restricted makes a namespace that enforces the restricted Pod Security Standard.
func (c client) restricted(t *testing.T, namespace string) client {
	c.t, c.namespace = t, namespace
	c.run(*kubectl, "", "create", "namespace", namespace)
	c.run(*kubectl, "", "label", "namespace", namespace,
		"pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	return c
}
