package helm_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/checkout"
	"github.com/postern/postern/test/internal/site"
)

func example(store string) string { return "--values=" + chart + "/ci/" + store + "-values.yaml" }

func offline(t *testing.T) client { return client{t: t, home: t.TempDir(), namespace: "default"} }

func TestLint(t *testing.T) {
	c := offline(t)
	for _, store := range []string{"sqlite", "postgres"} {
		c.run(*helm, "", "lint", "--strict", chart, example(store))
	}
	// Values in the manual are the blocks that have config.
	found := 0
	for _, page := range []string{"kubernetes.md", "secrets.md"} {
		text := testenv.Must(os.ReadFile(checkout.Root + "/docs/" + page))(t)
		for _, block := range regexp.MustCompile("(?s)```yml\n(.*?)```").FindAllSubmatch(text, -1) {
			if bytes.Contains(block[1], []byte("config:")) {
				c.run(*helm, string(block[1]), "template", chart, example("sqlite"), "--values=-")
				found++
			}
		}
	}
	if found < 3 {
		t.Errorf("the manual has only %d examples", found)
	}
}

func TestRefusals(t *testing.T) {
	for values, want := range map[string]string{
		"replicaCount=2":                        "SQLite allows only one replica",
		"replicaCount=2,config.sources=null":    "SQLite allows only one replica",
		"replicas=2":                            "'replicas' not allowed",
		"store=postgresql":                      "'sqlite', 'postgres'",
		"persistence.accessMode=ReadWriteMany":  "'ReadWriteOncePod', 'ReadWriteOnce'",
		"store=postgres,postgres.secret=":       "Give the database's URL once",
		"store=postgres,config.store=a.db":      "The chart sets config.store itself",
		"config.store_file=/url":                "Set store to postgres",
		"masterKey.secret=":                     "needs a master key",
		"adminToken.secret=":                    "Give the admin token once",
		"config.sources=null":                   "needs at least one source",
		"config.apis.payouts.listen=everywhere": "must end in a port",

		"store=postgres,replicaCount=2,config.node_name=a": "the same name",
		"adminTLS.secret=tls,serviceMonitor.enabled=true":  "needs serviceMonitor.tlsConfig",
	} {
		_, stderr, err := offline(t).try(*helm, "", "template", chart, example("sqlite"), "--set="+values)
		if err == nil || !strings.Contains(stderr, want) {
			t.Errorf("%s: want a refusal with %q, got %v: %s", values, want, err, stderr)
		}
	}
}

func TestInstall(t *testing.T) {
	cluster := startCluster(t)
	t.Run("sqlite", func(t *testing.T) { testSQLite(t, cluster.restricted(t, "sqlite")) })
	t.Run("postgres", func(t *testing.T) { testPostgres(t, cluster.restricted(t, "postgres")) })
	t.Run("options", func(t *testing.T) { testOptions(t, cluster.restricted(t, "options")) })
}

func testSQLite(t *testing.T, c client) {
	const name = "statefulset/postern"
	app := c.createSecrets("")
	before := c.install(name, example("sqlite"))
	c.checkAdminPeers(0)
	p := c.startPod(before.Spec.Template.Spec, nil)
	checkGateway(t, app, p)
	stop(t, p)
	stored := testenv.Must(filepath.Glob(p.Dir + "/var/lib/postern/postern.db*"))(t)
	if len(stored) == 0 {
		t.Error("the store is not on the volume")
	}
	for _, file := range stored {
		if bytes.Contains(testenv.Must(os.ReadFile(file))(t), []byte("xxxxxxxxxxxxxxxx")) {
			t.Errorf("%s has the payload as plain text", file)
		}
	}

	// The one pod restarts only for a change that a reload cannot apply.
	checksum := func(w workload) string { return w.Spec.Template.Metadata.Annotations["checksum/config"] }
	if checksum(c.install(name, example("sqlite"), "--set=config.retention=7d")) != checksum(before) {
		t.Error("a new retention restarts the pod")
	}
	if checksum(c.install(name, example("sqlite"), "--set=config.replay_cache_file=/secrets/postern/redis")) == checksum(before) {
		t.Error("a new replay cache does not restart the pod")
	}
	c.run(*helm, "", "uninstall", "postern")
	if got := c.run(*kubectl, "", "get", "pvc/postern", "--output=jsonpath={.metadata.deletionTimestamp}"); got != "" {
		t.Error("the volume is deleted with the release")
	}
}

func testPostgres(t *testing.T, c client) {
	database, ca := testenv.NewPostgres(t), testenv.NewCA(t)
	app := c.createSecrets(database.Database(t))
	certFile, keyFile := ca.Issue("127.0.0.1")
	c.run(*kubectl, "", "create", "secret", "tls", "postern-admin-tls", "--cert="+certFile, "--key="+keyFile)
	w := c.install("deployment/postern", example("postgres"))
	c.checkAdminPeers(2)
	var pods []*process
	for range w.Spec.Replicas {
		pods = append(pods, c.startPod(w.Spec.Template.Spec, trusting(t, ca)))
	}
	checkGateway(t, app, pods[0])
	pods[1].Post(site.Event(1)).Want(t, http.StatusOK, "duplicate")

	monitor := get[struct {
		Spec struct {
			Selector  struct{ MatchLabels map[string]string }
			Endpoints []endpoint
		}
	}](c, "servicemonitor/postern").Spec
	var labels []string
	for label, value := range monitor.Selector.MatchLabels {
		labels = append(labels, label+"="+value)
	}
	port := c.run(*kubectl, "", "get", "services", "--selector="+strings.Join(labels, ","), "--output=jsonpath={..ports[*].name}")
	if port != monitor.Endpoints[0].Port {
		t.Errorf("the ServiceMonitor's Services have the ports %q", port)
	}
	testenv.Contains(t, pods[0].ask(monitor.Endpoints[0]).Body, "webhook_requests_total")

	// Without its database, a pod gets no traffic, and is not restarted.
	database.Crash()
	p := pods[0]
	testenv.Eventually(t, "a failing readiness probe", func() bool {
		return p.ask(p.container.ReadinessProbe.HTTPGet).Status == http.StatusServiceUnavailable
	})
	p.probe("liveness", p.container.LivenessProbe.HTTPGet)
	database.Start()
	for _, p := range pods {
		p.probe("readiness", p.container.ReadinessProbe.HTTPGet)
		stop(t, p)
	}
}

// testOptions installs the branches of the templates that the two examples leave out.
func testOptions(t *testing.T, c client) {
	c.install("statefulset/postern", "--values=testdata/options.yaml")
	testenv.Contains(t, c.run(*kubectl, "", "get", "configmap/postern", "--output=jsonpath={.data}"),
		"chat_id: -1001234567890", "admin_token_file: /mnt/csi/token")
	testenv.Contains(t, c.run(*kubectl, "", "get", "service/postern-apis", "--output=jsonpath={..port}"), "8090")
	testenv.Contains(t, c.run(*kubectl, "", "get", "networkpolicy/postern", "--output=jsonpath={.spec.ingress[0]}"), "8090")
	c.checkAdminPeers(1)
}

// createSecrets makes the Secrets of the examples, and returns the app that they name.
func (c client) createSecrets(databaseURL string) *apptest.App {
	app := apptest.New(c.t, nil)
	_, masterKey, _ := strings.Cut(site.MasterKey, " ")
	c.run(*kubectl, "", "create", "secret", "generic", "postern", "--from-literal=admin-token="+rand.Text(),
		"--from-literal=master-key="+masterKey, "--from-literal=database-url="+databaseURL)
	c.run(*kubectl, "", "create", "secret", "generic", "stripe", "--from-literal=webhook-secret=whsec_1",
		"--from-literal=app-url="+app.URL, "--from-literal=app-secret="+apptest.Secret)
	return app
}

// install installs or upgrades the chart, checks the admission of its pods, and returns the workload of that name.
func (c client) install(name string, values ...string) workload {
	c.t.Helper()
	c.run(*helm, "", append([]string{"upgrade", "--install", "postern", chart}, values...)...)
	manifest := c.run(*helm, "", "get", "manifest", "postern")
	c.run(*kubectl, manifest, "apply", "--server-side", "--field-manager=helm",
		"--dry-run=server", "--validate=strict", "--filename=-")
	c.run(*kubectl, "", "get", "poddisruptionbudget/postern")

	// The standard is enforced only on pods, and no controller runs to make them. So the test makes one from the template.
	spec := get[struct {
		Spec struct {
			Template struct{ Spec json.RawMessage }
		}
	}](c, name).Spec.Template.Spec
	pod := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "postern-"}, "spec": %s}`, spec)
	c.run(*kubectl, pod, "create", "--filename=-")
	weaker := strings.Replace(pod, `"allowPrivilegeEscalation": false`, `"allowPrivilegeEscalation": true`, 1)
	_, stderr, err := c.try(*kubectl, weaker, "create", "--filename=-")
	if err == nil || !strings.Contains(stderr, "violates PodSecurity") {
		c.t.Errorf("the namespace does not enforce the standard, since a weaker pod got %v: %s", err, stderr)
	}
	return get[workload](c, name)
}

// checkAdminPeers checks that the network policy opens the admin port to that many peers, and to nobody else.
func (c client) checkAdminPeers(want int) {
	c.t.Helper()
	policy := get[struct {
		Spec struct {
			Ingress []struct {
				Ports []struct{ Port int }
				From  []json.RawMessage
			}
		}
	}](c, "networkpolicy/postern")
	peers := 0
	for _, rule := range policy.Spec.Ingress {
		admin := len(rule.Ports) == 0
		for _, port := range rule.Ports {
			admin = admin || port.Port == 8081
		}
		if admin && len(rule.From) == 0 {
			c.t.Error("everybody may reach the admin port")
		} else if admin {
			peers += len(rule.From)
		}
	}
	if peers != want {
		c.t.Errorf("%d peers may reach the admin port, want %d", peers, want)
	}
}

func checkGateway(t *testing.T, app *apptest.App, p *process) {
	t.Helper()
	p.probe("liveness", p.container.LivenessProbe.HTTPGet)
	p.probe("readiness", p.container.ReadinessProbe.HTTPGet)
	p.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	if got := app.Await(1)[0].Body; got != site.Event(1) {
		t.Errorf("the app got %q", got)
	}
	// This is what kubectl exec runs.
	testenv.Contains(t, p.Run(0, "", "-c "+configFile+" events list"), "msg_")
}

func stop(t *testing.T, p *process) {
	t.Helper()
	if status := p.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("after SIGTERM, the exit status is %d", status)
	}
}
