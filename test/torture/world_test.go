//go:build linux

package torture

import (
	"database/sql"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver" // The driver "sqlite3".

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/checkout"
)

const (
	adminToken   = "the admin token of the torture run"
	masterKey    = "dGhlIG1hc3RlciBrZXkgb2YgdGhlIHRvcnR1cmUgcnU="
	clientSecret = "the secret of the API's client"
	ledgerSecret = "the secret of the ledger's processor"
)

// These APIs keep their nonces in the store and in Redis.
var apiNames = [...]string{"stored", "shared"}

// A world is gateways that deliver to an app, and ledgers that keep balances, on
// one kind of store. Every connection between them goes over a link.
type world struct {
	t         *testing.T
	record    *record
	app       *app
	transport *http.Transport

	gateways, ledgers []*node
	redis             *testenv.Redis
	redisLink         *link
	// These are nil on SQLite. The books are the ledgers' database, without the link.
	postgres     *testenv.Postgres
	postgresLink *link
	inbox, books string

	// The key to sign with is the newest. Those up to withdrawn may be refused,
	// and those up to dead must be.
	newestKey, withdrawnKey, deadKey atomic.Int64
	payments, acknowledged           atomic.Int64
	tally                            tally

	mu       sync.Mutex
	settings settings
}

// settings are what changes in the gateways' files.
type settings struct {
	keys        []int64
	concurrency int
	paused      bool
	// more goes into the source.
	more string
}

func newWorld(t *testing.T, shared bool) *world {
	w := &world{
		t: t, record: &record{signed: map[digest]event{}}, redis: testenv.NewRedis(t),
		transport: &http.Transport{MaxIdleConnsPerHost: 2 * senders}, settings: settings{keys: []int64{firstKey}, concurrency: 32},
	}
	t.Cleanup(w.transport.CloseIdleConnections)
	w.newestKey.Store(firstKey)
	w.app, w.redisLink = newApp(t, w.record), newLink(t, w.redis.Address)
	var gatewayStores, ledgerStores []string
	if shared {
		w.postgres = testenv.NewPostgres(t)
		w.postgresLink, w.inbox, w.books = newLink(t, w.postgres.Address), w.postgres.Database(t), w.postgres.Database(t)
		linked := strings.NewReplacer(w.postgres.Address, w.postgresLink.address).Replace
		gatewayStores = []string{linked(w.inbox), linked(w.inbox), w.postgres.PgBouncer()(w.inbox)}
		ledgerStores = []string{linked(w.books), linked(w.books)}
	} else {
		w.inbox, w.books = filepath.Join(t.TempDir(), "inbox.db"), filepath.Join(t.TempDir(), "ledger.db")
		gatewayStores, ledgerStores = []string{w.inbox}, []string{w.books}
	}
	for i, store := range gatewayStores {
		n := newNode(t, fmt.Sprint("gateway ", i), store)
		n.admin, n.newCommand = testenv.FreeAddress(t), func() *exec.Cmd { return w.command("postern", "serve") }
		for api := range n.apis {
			n.apis[api] = testenv.FreeAddress(t)
		}
		w.gateways = append(w.gateways, n)
	}
	for i, store := range ledgerStores {
		n := newNode(t, fmt.Sprint("ledger ", i), store)
		n.newCommand = func() *exec.Cmd { return w.command("ledger", "-listen", n.listen, "-store", store) }
		w.ledgers = append(w.ledgers, n)
	}
	w.configure(func(*settings) {})
	for _, n := range w.nodes() {
		n.start()
	}
	w.awaitNodes()
	return w
}

func (w *world) nodes() []*node { return slices.Concat(w.gateways, w.ledgers) }

func (w *world) command(program string, args ...string) *exec.Cmd {
	path := checkout.Program(w.t, program)
	command := exec.CommandContext(w.t.Context(), path, args...) //nolint:gosec // Our own programs.
	command.Env = append(os.Environ(), "LEDGER_SECRET="+ledgerSecret)
	return command
}

// Three waits are shorter than by default, since they would only stretch the run:
// between retries, in quarantine, and after Redis has lost its nonces.
const configuration = `
listen: %[1]s
admin_listen: %[2]s
admin_token: ` + adminToken + `
master_key: ` + masterKey + `
store: %[3]s
replay_cache: redis://%[4]s/1
sources:
  stripe:
    provider: stripe
    keys: %[5]s
    quarantine: {cooldown: 2s}
    deliver: {url: "http://%[6]s", secret: "` + apptest.Secret + `", retry: [%[7]s], concurrency: %[8]d, paused: %[9]t}
    %[10]s
apis:
  stored:
    listen: %[11]s
    upstream: http://%[6]s
    clients: {billing: {keys: {id: k, secret: "` + clientSecret + `"}}}
  shared:
    listen: %[12]s
    upstream: http://%[6]s
    nonces: redis://%[4]s
    max_drift: 2s
    clients: {billing: {keys: {id: k, secret: "` + clientSecret + `"}}}
`

// configure changes every gateway's file, which each notices by itself.
func (w *world) configure(change func(*settings)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.settings)
	s, keys := w.settings, "stored"
	if len(s.keys) > 0 {
		keys = ""
		for _, key := range s.keys {
			keys += fmt.Sprintf("\n      - {id: %s, secret: %s}", keyID(key), secretOf(key))
		}
	}
	for _, n := range w.gateways {
		path := filepath.Join(n.dir, "postern.yaml")
		text := fmt.Appendf(nil, configuration, n.listen, n.admin, n.store, w.redisLink.address, keys, w.app.link.address,
			strings.Repeat("1s, ", 50), s.concurrency, s.paused, s.more, n.apis[0], n.apis[1])
		if err := os.WriteFile(path+".new", text, 0o600); err != nil {
			w.t.Error(err)
		} else if err := os.Rename(path+".new", path); err != nil {
			w.t.Error(err)
		}
	}
}

func (w *world) tend() (serving bool) {
	serving = true
	for _, n := range w.nodes() {
		n.tend()
		serving = serving && n.serving && !n.ended
	}
	return serving
}

func (w *world) awaitNodes() { testenv.Eventually(w.t, "every node", w.tend) }

func (w *world) open(store string) *sql.DB {
	if w.postgres != nil {
		return testenv.Connect(w.t, store)
	}
	db := testenv.Must(sql.Open("sqlite3", store))(w.t)
	db.SetMaxIdleConns(0) // Its file may be replaced.
	w.t.Cleanup(func() { testenv.Check(w.t, db.Close()) })
	return db
}

// drain waits until nothing more will be delivered, or the queues have stood
// still for longer than a ledger's fourth retry takes.
func (w *world) drain() {
	prefix := "postern_"
	if w.postgres != nil {
		prefix = "postern."
	}
	// An event that is still to be read may bring a payment message.
	query := `SELECT (SELECT count(*) FROM ` + prefix + `queue) + (SELECT count(*) FROM ` + prefix + `events WHERE unread = 1)`
	for _, store := range []string{w.inbox, w.books} {
		db, least, since := w.open(store), -1, time.Now()
		for ; least != 0; time.Sleep(200 * time.Millisecond) {
			w.tend()
			var pending int
			testenv.Check(w.t, db.QueryRowContext(w.t.Context(), query).Scan(&pending))
			if least < 0 || pending < least {
				least, since = pending, time.Now()
			} else if time.Since(since) > 7*time.Minute {
				w.t.Errorf("%d deliveries stand still in %s", pending, store)
				break
			}
		}
	}
}

// verdict gives the checker's verdict once the queues are empty.
func (w *world) verdict() (v verdict, repeats int) {
	w.awaitNodes()
	w.drain()
	db, kept := w.open(w.books), &w.record.kept
	for account := range accounts {
		var ether string
		testenv.Check(w.t, db.QueryRowContext(w.t.Context(),
			`SELECT coalesce((SELECT amount FROM balances WHERE account = $1), '0')`, fmt.Sprint(account)).Scan(&ether))
		wei, ok := new(big.Rat).SetString(ether + "e18")
		if !ok || !wei.IsInt() {
			w.t.Fatalf("account %d has %q", account, ether)
		}
		kept.balances[account].Set(wei.Num())
	}
	testenv.Check(w.t, db.QueryRowContext(w.t.Context(), `SELECT count(*) FROM entries`).Scan(&kept.entries))
	testenv.Check(w.t, db.QueryRowContext(w.t.Context(), `SELECT count(*) FROM credits`).Scan(&kept.deposits))
	return w.record.check()
}
