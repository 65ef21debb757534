package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/haproxytest"
	"github.com/postern/postern/test/internal/site"
)

func TestCommandsFromAnywhere(t *testing.T) {
	t.Parallel()
	const token = "the-operators-own-token"
	gateway, ca := site.New(t), testenv.NewCA(t)
	gateway.Configure(nil, "admin_token: "+token)
	gateway.Start("serve")
	gateway.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	front := "https://" + haproxytest.Start(t, haproxytest.Proxy{
		Bind: haproxytest.TLS(t, ca), Server: gateway.Admin, Rules: []string{
			"http-request return status 404 unless { path_beg /postern/ }", `http-request replace-path /postern(.*) \1`,
		},
	})

	// The laptop has no configuration, and its token was saved on Windows.
	laptop := site.New(t)
	laptop.Write("token", "\uFEFF"+token+"\r\n")
	testenv.Contains(t, laptop.Run(2, "", "events list"), "use --server URL")
	flags := fmt.Sprintf(" --server %s/postern/ --token-file token --ca-file %s", front, ca.File)
	testenv.Contains(t, laptop.Run(0, "", "events show evt_1"+flags), "charge.updated")
	testenv.Contains(t, laptop.Run(0, "", flags+" sources pause --source stripe"), "stripe")
	testenv.Contains(t, laptop.Run(1, "", "events show a/b"+flags), "not found")

	laptop.Env = []string{"POSTERN_SERVER=" + front + "/postern/api/v1", "POSTERN_TOKEN=" + token, "POSTERN_CA_FILE=" + ca.File}
	testenv.Contains(t, laptop.Run(0, "", "events export"), `"event_id":"evt_1"`)
	testenv.Contains(t, laptop.Run(0, "", "audit list"), "pause")
	laptop.Run(0, "", "backup copy.db")
	testenv.Contains(t, laptop.Run(2, "", "status -c other.yaml"), "other.yaml does not exist")
	testenv.Contains(t, laptop.Run(2, "", "send"), "does not use POSTERN_SERVER")

	// This stands in for a proxy with a sign-in page, and for one that redirects.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/page/") {
			fmt.Fprint(w, "<html>Sign in")
			return
		}
		http.Redirect(w, r, "http://"+gateway.Admin+"/api/v1/status?state=private", http.StatusTemporaryRedirect)
	}))
	defer other.Close()
	laptop.Env = []string{"POSTERN_TOKEN=" + token}
	for _, test := range []struct {
		status     int
		args, want string
	}{
		{1, "status --server " + front + "/postern", "is not trusted; if your own CA"},
		{1, "status --server " + strings.Replace(front, "127.0.0.1", "localhost", 1) + " --ca-file " + ca.File, "not valid for this call"},
		{1, "status --server " + front + " --ca-file " + ca.File, "answered 404, and not as Postern's admin API does; check the URL"},
		{1, "status --server http://" + gateway.Listen, "is a gateway's public address"},
		{1, "status --server https://" + gateway.Admin, "does not speak HTTPS"},
		{1, "status --server http://" + laptop.Admin, "no gateway answers at http://" + laptop.Admin},
		{1, "status --server " + other.URL, "/api/v1/status, and the token is not sent there"},
		{1, "backup page.db --server " + other.URL + "/page", "answered 200, and not as Postern's admin API does"},
		{2, "status --server " + gateway.Admin, "--server must be a URL"},
		{2, "status --server=", "--server must be a URL"},
		{2, "status --server http://admin:" + token + "@" + gateway.Admin, "must not hold a user"},
		{2, "status --server " + front + " --token-file " + token, "cannot read the token's file"},
		{2, "status --server " + front + " --ca-file token", "has no PEM certificate"},
		{2, "copy copy.db --server " + front, "postern copy does not take --server: it opens both stores itself"},
	} {
		output := laptop.Run(test.status, "", test.args)
		if !strings.Contains(output, test.want) || strings.Contains(output, token) {
			t.Errorf("postern %s: want %q and no token in:\n%s", test.args, test.want, output)
		}
	}
	if _, err := os.Stat(filepath.Join(laptop.Dir, "page.db")); err == nil {
		t.Error("a sign-in page was saved as a backup")
	}

	laptop.Env = []string{"POSTERN_SERVER=http://" + gateway.Admin}
	testenv.Contains(t, laptop.Run(2, "", "status"), "needs an admin token")
	laptop.Env = append(laptop.Env, "POSTERN_TOKEN=wrong")
	testenv.Contains(t, laptop.Run(1, "", "status"), "missing or wrong; give one of this gateway's admin tokens")

	// Beside the gateway's own file, its token is used for this machine, and for no other.
	gateway.Run(0, "", "status --server http://"+gateway.Admin)
	testenv.Contains(t, gateway.Run(2, "", "status --server https://postern.invalid"), "needs an admin token")
	// The missing CA file ends the command before it connects.
	testenv.Contains(t, laptop.Run(2, "", "status --server http://postern.invalid --ca-file missing"), "travel unencrypted")
}
