package redisurl_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/redisurl"
	"github.com/postern/postern/internal/testenv"
)

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"http://:hunter2@cache":                                  "must be a URL",
		"redis://:hunter2/x@cache":                               "percent-encoded",
		"redis://:x@hunter2#y@cache":                             "percent-encoded",
		"redis://:x@hunter2?y@cache":                             "percent-encoded",
		"redis://cache?master_set=m&sentinel_password=hunter2%":  "percent-encoded",
		"redis://cache?master_set=m&sentinel_password=hunter2#x": "percent-encoded",
		"redis://cache?sentinel_password=hunter2":                "must have master_set",
	} {
		_, err := redisurl.Parse(url, time.Second)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q and no password", url, got, want)
		}
	}
}

// connect returns the error of a connection that should reach the master.
func connect(t *testing.T, url string, trusted *testenv.CA) error {
	t.Helper()
	options := testenv.Must(redisurl.Parse(url, time.Minute))(t)
	if trusted != nil {
		options.TLSConfig.RootCAs = trusted.Pool
	}
	client, err := redisurl.Connect(options)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Do(t.Context(), client.B().Set().Key("k").Value("v").Build()).Error()
}

func TestSentinelCredentials(t *testing.T) {
	t.Parallel()
	master := testenv.NewRedis(t, "user postern on >hunter2 ~* +set +role", "user narrow on >hunter2 ~* +set")
	monitor := "sentinel monitor m 127.0.0.1 " + master.Port() + " 1"
	open := testenv.NewRedis(t, monitor)
	guarded := testenv.NewRedis(t, monitor, "requirepass hunter3&", "user asker on >hunter4 &* +@all")
	for _, c := range []struct{ user, address, query, want string }{
		{"postern:hunter2", open.Address, "", "<nil>"},
		{"postern:hunter2", guarded.Address, "&sentinel_password=hunter3%26", "<nil>"},
		{"postern:hunter2", guarded.Address, "&sentinel_username=asker&sentinel_password=hunter4", "<nil>"},
		{"postern:hunter2", guarded.Address, "", "sentinel_password are for the sentinels"},
		{"postern:hunter2", guarded.Address, "&sentinel_password=hunter5", "sentinel_password are for the sentinels"},
		{"postern:hunter5", open.Address, "", "password are for the master"},
		{"narrow:hunter2", open.Address, "", "needs ROLE"},
	} {
		url := "redis://" + c.user + "@" + c.address + "?master_set=m" + c.query
		if got := fmt.Sprint(connect(t, url, nil)); !strings.Contains(got, c.want) || strings.Contains(got, "hunter") {
			t.Errorf("%s: got %q, want %q and no password", url, got, c.want)
		}
	}
}

// The URL names the sentinel as localhost, and the sentinel names the master as 127.0.0.1.
func TestCertificateOfTheMaster(t *testing.T) {
	t.Parallel()
	ca, untrusted := testenv.NewCA(t), testenv.NewCA(t)
	for _, c := range []struct {
		issuer     *testenv.CA
		name, want string
	}{
		{ca, "127.0.0.1", "<nil>"},
		{ca, "localhost", "<nil>"},
		{ca, "other.test", "failed to verify certificate"},
		{untrusted, "127.0.0.1", "unknown authority"},
	} {
		master := testenv.NewTLSRedis(t, c.issuer, c.name)
		sentinel := testenv.NewTLSRedis(t, ca, "localhost", "sentinel monitor m 127.0.0.1 "+master.TLSPort+" 1")
		err := connect(t, "rediss://localhost:"+sentinel.TLSPort+"?master_set=m", ca)
		testenv.Contains(t, fmt.Sprint(err), c.want)
	}
}
