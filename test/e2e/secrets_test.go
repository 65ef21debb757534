package e2e_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// renameIntoPlace writes a file as Vault Agent does.
func renameIntoPlace(s *site.Site, name, text string) {
	s.Write(name+".new", text)
	testenv.Check(s.T, os.Rename(filepath.Join(s.Dir, name+".new"), filepath.Join(s.Dir, name)))
}

// swapData writes files as the kubelet does: each is a link through ..data, which is swapped.
func swapData(s *site.Site, files map[string]string) {
	dir := filepath.Base(testenv.Must(os.MkdirTemp(s.Dir, ".."))(s.T))
	for name, text := range files {
		s.Write(filepath.Join(dir, name), text)
		if err := os.Symlink("..data/"+name, filepath.Join(s.Dir, name)); !os.IsExist(err) {
			testenv.Check(s.T, err)
		}
	}
	testenv.Check(s.T, os.Symlink(dir, filepath.Join(s.Dir, "..data_tmp")))
	testenv.Check(s.T, os.Rename(filepath.Join(s.Dir, "..data_tmp"), filepath.Join(s.Dir, "..data")))
}

// logs makes a change, and waits until the gateway logs the text once more.
func logs(s *site.Site, text string, change func()) {
	s.T.Helper()
	before := strings.Count(s.Output.String(), text)
	change()
	testenv.Eventually(s.T, text, func() bool { return strings.Count(s.Output.String(), text) > before })
	if strings.Contains(s.Output.String(), "hunter") {
		s.T.Errorf("the log has a secret:\n%s", s.Output)
	}
}

const reloaded = "configuration reloaded"

func TestSecretFilesAsTheirWritersChangeThem(t *testing.T) {
	t.Parallel()
	s, app := site.New(t), apptest.New(t, nil)
	s.Write("postern.yaml", fmt.Sprintf(`listen: %s
admin_listen: %s
sources:
  stripe:
    provider: stripe
    keys: {id: v1, secret_file: key}
    deliver: {url_file: url, secret: %q, headers_file: {X-Api-Key: header}}`, s.Listen, s.Admin, apptest.Secret))
	swap := func(word string) {
		s.Secret = "whsec_" + word
		swapData(s, map[string]string{"key": s.Secret, "url": app.URL + "/" + word, "header": word})
	}
	sent := 0
	delivers := func(word string) {
		t.Helper()
		sent++
		s.Post(site.Event(sent)).Want(t, http.StatusOK, "ok")
		if got := app.Await(sent)[sent-1]; got.Path != "/"+word || got.Header.Get("X-Api-Key") != word {
			t.Errorf("the app got %s with %v, want %s", got.Path, got.Header, word)
		}
	}
	swap("first")
	s.Start("serve")
	delivers("first")
	logs(s, reloaded, func() { swap("second") })
	delivers("second")

	logs(s, "secret_file: cannot read the file", func() { testenv.Check(t, os.Remove(filepath.Join(s.Dir, "key"))) })
	delivers("second")
	logs(s, "secret_file: the file is empty", func() { s.Write("key", "") })
	delivers("second")
	s.Secret = "whsec_hunter3"
	logs(s, reloaded, func() { renameIntoPlace(s, "key", s.Secret) })
	delivers("second")

	const token = "a-token-that-the-operator-chose"
	logs(s, reloaded, func() { s.Write("postern.token", token+"\n") })
	s.Run(0, "", "status")
}

func TestReplacedSecretLosesNoCallbackUnnoticed(t *testing.T) {
	for _, first := range []string{"provider", "file"} {
		t.Run("the "+first+" changes first", func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			configure := func(keys string) {
				renameIntoPlace(s, "postern.yaml", fmt.Sprintf(
					"{listen: %q, admin_listen: %q, sources: {stripe: {provider: stripe, keys: [%s]}}}", s.Listen, s.Admin, keys))
			}
			configure("{id: v1, secret_file: key}")
			s.Write("key", "whsec_old")
			s.Start("serve")
			refused := func(secret string) {
				if got := s.PostAs(site.Sign(secret, 0, site.Event(1)), site.Event(1)); got.Status != http.StatusUnauthorized {
					t.Fatalf("the callback got %+v", got)
				}
			}
			if first == "provider" {
				refused("whsec_new")
			}
			logs(s, "a key has a new secret", func() { renameIntoPlace(s, "key", "whsec_new") })
			s.AwaitOutput(reloaded)
			if first == "file" {
				refused("whsec_old")
			}
			s.Await(`signature_failures(?s:.*)got a new secret(?s:.*)rejections recover`, "alerts list")

			if first == "file" {
				logs(s, reloaded, func() { configure("{id: old, secret: whsec_old}, {id: v1, secret_file: key}") })
			}
			s.Run(0, "", "rejections recover --source stripe")
			s.Await("msg_", "events list")
			s.Await("No alerts", "alerts list")
		})
	}
}

func TestDatabasePasswordChanges(t *testing.T) {
	t.Parallel()
	server := testenv.NewPostgres(t)
	admin := server.Database(t)
	testenv.Exec(t, admin, `CREATE ROLE owner; GRANT CREATE ON DATABASE test1 TO owner;
		CREATE USER one PASSWORD 'hunter1' IN ROLE owner; CREATE USER two IN ROLE owner; CREATE USER stranger PASSWORD 'hunter0'`)
	server.RequirePasswords()
	s := site.New(t)
	url := func(login string) string {
		return "postgres://" + login + "@" + server.Address + "/test1?sslmode=disable&role=owner"
	}
	sent := 0
	// reconnects ends every connection of the gateway, and waits until it takes a callback again.
	reconnects := func() {
		t.Helper()
		testenv.Exec(t, admin, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename IN ('one', 'two')`)
		sent++
		testenv.Eventually(t, "a callback", func() bool { return s.Post(site.Event(sent)).Status == http.StatusOK })
	}
	const inUse, refused = "the new login is in use", "has not accepted the new login"
	s.Write("store", url("one:hunter1"))
	s.Configure(nil, "store_file: store")
	s.Start("serve")

	// The server changes first, and the gateway has no connection left.
	testenv.Exec(t, admin, `ALTER USER one PASSWORD 'hunter2';
		SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'one'`)
	logs(s, inUse, func() { renameIntoPlace(s, "store", url("one:hunter2")) })
	reconnects()

	// A user who cannot read the store is not taken.
	logs(s, refused, func() { renameIntoPlace(s, "store", strings.TrimSuffix(url("stranger:hunter0"), "&role=owner")) })
	reconnects()

	// The file changes first, to another user with a password file.
	s.Write("pgpass", "*:*:*:two:hunter3\n")
	logs(s, refused, func() { renameIntoPlace(s, "store", url("two")+"&passfile="+filepath.Join(s.Dir, "pgpass")) })
	reconnects()
	testenv.Exec(t, admin, `ALTER USER two PASSWORD 'hunter3'; ALTER USER one NOLOGIN`)
	reconnects()
	testenv.Exec(t, admin, `ALTER USER two PASSWORD 'hunter4'`)
	logs(s, inUse, func() { renameIntoPlace(s, "pgpass", "*:*:*:two:hunter4\n") })
	reconnects()

	// The connections of an earlier user are replaced, so that user may lose its rights.
	testenv.Exec(t, admin, `ALTER USER one LOGIN`)
	logs(s, inUse, func() { renameIntoPlace(s, "store", url("one:hunter2")) })
	s.Post(site.Event(100)).Want(t, http.StatusOK, "ok")
	var byNewUser bool
	testenv.Check(t, testenv.Connect(t, admin).QueryRowContext(t.Context(),
		`SELECT count(*) > 0 FROM pg_stat_activity WHERE usename = 'one'`).Scan(&byNewUser))
	if !byNewUser {
		t.Error("the new user has no connection")
	}

	logs(s, "this setting changes only at a restart", func() {
		renameIntoPlace(s, "store", strings.Replace(url("one:hunter5"), "/test1", "/other", 1))
	})
	reconnects()
	testenv.Contains(t, s.Get("/metrics").Body, "postern_config_restart_needed 1")
}

func TestRedisPasswordChanges(t *testing.T) {
	t.Parallel()
	redis := testenv.NewRedis(t, "user postern on >hunter1 ~* &* +@all")
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	s, api := site.New(t), testenv.FreeAddress(t)
	save := func(password string) { renameIntoPlace(s, "redis", "redis://postern:"+password+"@"+redis.Address) }
	save("hunter1")
	s.Configure(nil, fmt.Sprintf(`replay_cache_file: redis
apis:
  payouts:
    {listen: %q, upstream: %q, max_drift: 10ms, nonces_file: redis, clients: {billing: {keys: {id: k1, secret: %q}}}}`,
		api, upstream.URL, clientSecret))
	s.Start("serve")

	sign := func() http.Header {
		printed := testenv.Must(s.Command("send", "--api", "payouts", "--print", "-X", "POST").Output())(t)
		return testenv.Must(http.ReadRequest(bufio.NewReader(bytes.NewReader(printed))))(t).Header
	}
	call := func(header http.Header) int {
		answer, _ := testenv.Do(t.Context(), s.Transport, http.MethodPost, "http://"+api, header, strings.NewReader(""))
		return answer.Status
	}
	var used http.Header
	testenv.Eventually(t, "admission", func() bool {
		used = sign()
		return call(used) == http.StatusOK
	})

	// A request that was signed before the change is still admitted, and only once.
	early := sign()
	logs(s, "has not accepted the new login", func() { save("hunter2") })
	if fresh, replay := call(early), call(used); fresh != http.StatusOK || replay != http.StatusConflict {
		t.Errorf("before the server changed, a request got %d and a replay %d", fresh, replay)
	}
	early = sign()
	redis.Do("ACL SETUSER postern resetpass >hunter2")
	redis.Do("CLIENT KILL USER postern")
	testenv.Eventually(t, "a refused replay", func() bool { return call(used) == http.StatusConflict })
	testenv.Eventually(t, "admission", func() bool { return call(early) == http.StatusOK })

	hit, header := regexp.MustCompile(`lookups_total\{result="hit"\} [1-9]`), s.Sign(site.Event(1))
	testenv.Eventually(t, "a hit in the replay cache", func() bool {
		s.PostAs(header, site.Event(1))
		return hit.MatchString(s.Get("/metrics").Body)
	})
}
