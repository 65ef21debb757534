package pgurl_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/testenv"
)

// ask connects, and returns the value of an expression or the text of an error.
func ask(t *testing.T, url, expression string) string {
	t.Helper()
	config, err := pgurl.Parse(url)
	if err != nil {
		return err.Error()
	}
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = conn.Close(t.Context()) }()
	var answer string
	testenv.Check(t, conn.QueryRow(t.Context(), "SELECT "+expression).Scan(&answer))
	return answer
}

func useService(t *testing.T, lines string) {
	path := filepath.Join(t.TempDir(), "services")
	testenv.Check(t, os.WriteFile(path, []byte("[postern]\n"+lines+"\n"), 0o600))
	t.Setenv("PGSERVICEFILE", path)
	t.Setenv("PGSERVICE", "postern")
}

func TestParametersOnARealServer(t *testing.T) {
	ca := testenv.NewCA(t)
	certFile, keyFile := ca.Issue("localhost")
	server := testenv.NewPostgres(t, "ssl=on", "ssl_cert_file="+certFile, "ssl_key_file="+keyFile)
	_, port, _ := net.SplitHostPort(server.Address)
	base := "postgres://postgres@" + server.Address + "/postgres?"
	verified := "&sslmode=verify-full&sslrootcert=" + ca.File
	const (
		connected  = `'connected'`
		tlsVersion = `coalesce((SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()), 'no TLS')`
		appName    = `current_setting('application_name')`
	)

	for _, c := range []struct{ url, expression, want string }{
		{base + "keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=9000",
			connected, "connected"},
		{base + "gssencmode=disable&gsslib=gssapi&gssdelegation=0&sslcompression=0&replication=false",
			connected, "connected"},
		{base + "gssencmode=prefer&load_balance_hosts=random&requirepeer=postgres&requiressl=0&sslcrl=",
			connected, "connected"},
		{base + "sslmode=disable&sslcrl=revoked.pem", tlsVersion, "no TLS"},
		{base + "sslmode=require&requiressl=1", tlsVersion, "TLSv1.3"},
		{base + "ssl=true", tlsVersion, "TLSv1.3"},
		{base + "ssl_max_protocol_version=TLSv1.2&ssl_min_protocol_version=tlsv1", tlsVersion, "TLSv1.2"},
		{base + "fallback_application_name=spare", appName, "spare"},
		{base + "fallback_application_name=spare&application_name=main", appName, "main"},

		// Settings for the server still reach it.
		{base + "keepalives=1&search_path=shop", `current_setting('search_path')`, "shop"},
		{base + "tcp_user_timeout=10s", `current_setting('tcp_user_timeout')`, "10000"},

		// With hostaddr, the host is not looked up, but the certificate must be for it.
		{"postgres://postgres@localhost:" + port + "/postgres?hostaddr=127.0.0.1" + verified, tlsVersion, "TLSv1.3"},
		{"postgres://postgres@db.invalid:" + port + "/postgres?hostaddr=127.0.0.1" + verified,
			connected, "not db.invalid"},
		{"postgres://postgres@db.invalid:" + port + "/postgres?hostaddr=127.0.0.1", tlsVersion, "TLSv1.3"},
		{"postgres://postgres@/postgres?hostaddr=127.0.0.1&sslmode=require&port=" + port, tlsVersion, "TLSv1.3"},
	} {
		if got := ask(t, c.url, c.expression); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.url, got, c.want)
		}
	}

	t.Run("the URL wins over a service, and a service over a variable", func(t *testing.T) {
		t.Setenv("PGSSLMAXPROTOCOLVERSION", "TLSv1.2")
		testenv.Contains(t, ask(t, base, tlsVersion), "TLSv1.2")
		useService(t, "ssl_max_protocol_version=TLSv1.3\nkeepalives_idle=30")
		testenv.Contains(t, ask(t, base, tlsVersion), "TLSv1.3")
		testenv.Contains(t, ask(t, base+"ssl_max_protocol_version=TLSv1.2", tlsVersion), "TLSv1.2")
	})

	t.Run("a server below the lowest version is refused", func(t *testing.T) {
		testenv.Exec(t, base, `ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'`)
		testenv.Exec(t, base, `SELECT pg_reload_conf()`)
		testenv.Eventually(t, "the reload", func() bool { return ask(t, base, tlsVersion) == "TLSv1.2" })
		testenv.Contains(t, ask(t, base+"sslmode=require&ssl_min_protocol_version=TLSv1.3", tlsVersion),
			"protocol version")
		t.Setenv("PGSSLMINPROTOCOLVERSION", "TLSv1.3")
		testenv.Contains(t, ask(t, base+"sslmode=require", tlsVersion), "protocol version")
	})
}

func TestEachHostHasItsOwnHostaddr(t *testing.T) {
	config := testenv.Must(pgurl.Parse("postgres://one:1,two:2,three:3/db?sslmode=prefer&hostaddr=127.0.0.1,,::1"))(t)
	got := []string{fmt.Sprint(config.Host, " ", config.Port)}
	for _, fallback := range config.Fallbacks {
		got = append(got, fmt.Sprint(fallback.Host, " ", fallback.Port))
	}
	testenv.Contains(t, strings.Join(got, ", "), "127.0.0.1 1, 127.0.0.1 1, two 2, two 2, ::1 3, ::1 3")
}

func TestParameterThatCannotBeHonouredIsNamed(t *testing.T) {
	for _, query := range []string{
		"sslcrl=hunter2", "sslcrldir=hunter2", "sslkeylogfile=hunter2", "gssencmode=require", "gssencmode=hunter2",
		"requiressl=1", "requirepeer=hunter2&host=/run/db", "replication=database", "load_balance_hosts=hunter2",
		"scram_client_key=hunter2", "scram_server_key=hunter2",
		"oauth_issuer=hunter2", "oauth_client_id=hunter2", "oauth_client_secret=hunter2", "oauth_scope=hunter2",
		"hostaddr=hunter2", "hostaddr=127.0.0.1,127.0.0.2", "hostaddr=127.0.0.1,127.0.0.2&host=db,/run/db",
		"keepalives=hunter2", "keepalives_idle=-1", "keepalives_interval=1s", "keepalives_count=1000",
		"ssl_min_protocol_version=hunter2", "ssl_max_protocol_version=TLSv1.1",
		"ssl_max_protocol_version=TLSv1.2&ssl_min_protocol_version=TLSv1.3",
		"ssl=false", "tty=1", "pool_max_conns=10",
	} {
		name, _, _ := strings.Cut(query, "=")
		_, err := pgurl.Parse("postgres://user:hunter2@db/name?" + query)
		got := fmt.Sprint(err)
		if !strings.Contains(got, "the parameter "+name+" ") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want the parameter's name and no value", query, got)
		}
	}
}

func TestSecurityAskedForOutsideTheURLIsNotIgnored(t *testing.T) {
	const url = "postgres:///name?host=db,/run/db"
	for _, c := range []struct{ variable, name, value string }{
		{"PGSSLCRL", "sslcrl", "revoked.pem"},
		{"PGSSLCRLDIR", "sslcrldir", "revoked"},
		{"PGGSSENCMODE", "gssencmode", "require"},
		{"PGREQUIRESSL", "requiressl", "1"},
		{"PGREQUIREPEER", "requirepeer", "postgres"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			_, err := pgurl.Parse(url)
			testenv.Contains(t, fmt.Sprint(err), "the variable "+c.variable+" is not supported")
			testenv.Must(pgurl.Parse(url + "&" + c.name + "="))(t)

			useService(t, c.name+"="+c.value)
			_, err = pgurl.Parse(url)
			testenv.Contains(t, fmt.Sprint(err), "the parameter "+c.name+" is not supported")
		})
	}
}
