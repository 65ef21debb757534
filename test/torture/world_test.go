//go:build linux

package torture

import (
	"cmp"
	"database/sql"
	"fmt"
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
	"github.com/postern/postern/test/internal/checkout"
)

const (
	adminToken   = "the admin token of the torture run"
	masterKey    = "dGhlIG1hc3RlciBrZXkgb2YgdGhlIHRvcnR1cmUgcnU="
	clientSecret = "the secret of the API's client"
	ledgerSecret = "the secret of the ledger's processor"
	shopSecret   = "whsec_that_a_thief_has_too"
	apiKey       = "rk_of_the_torture_run"
	pullToken    = "the-token-of-the-consumers-of-"
)

// These APIs keep their nonces in the store and in Redis.
var apiNames = [...]string{"stored", "shared"}

// A world is gateways that deliver to an app, and ledgers that keep balances, on
// one kind of store. Every connection between them goes over a link.
type world struct {
	t         *testing.T
	record    *record
	app       *app
	provider  *provider
	consumers *consumers
	programs  programs
	// disk holds the stores. It is nil where no file system may be mounted.
	disk      *testenv.Disk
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

	// Faults use these to keep traffic out, and to hold up rotations and deposits.
	traffic    valve
	rotating   sync.Mutex
	depositing sync.RWMutex
	damage     damage
	// lookupWait is how long the books may take to agree once the queues are empty.
	lookupWait time.Duration

	mu       sync.Mutex
	settings settings
}

func newWorld(t *testing.T, shared bool, p programs) *world {
	w := &world{
		t: t, record: newRecord(), redis: testenv.NewRedis(t), programs: p, disk: testenv.NewDisk(t),
		transport: &http.Transport{MaxIdleConnsPerHost: 2 * senders}, lookupWait: *lookupWait,
		settings: settings{keys: []int64{firstKey}, concurrency: 32, released: p.released != ""},
	}
	dir := ""
	if w.disk != nil {
		dir = w.disk.Dir
	}
	w.provider, w.consumers = newProvider(w), &consumers{world: w}
	t.Cleanup(w.transport.CloseIdleConnections)
	w.newestKey.Store(firstKey)
	w.app, w.redisLink = newApp(t, w.record), newLink(t, w.redis.Address)
	var gatewayStores, ledgerStores []string
	if shared {
		w.postgres = testenv.NewPostgresIn(t, dir, "max_wal_size=256MB")
		w.postgresLink, w.inbox, w.books = newLink(t, w.postgres.Address), w.postgres.Database(t), w.postgres.Database(t)
		linked := strings.NewReplacer(w.postgres.Address, w.postgresLink.address).Replace
		gatewayStores = []string{linked(w.inbox), linked(w.inbox), w.postgres.PgBouncer()(w.inbox)}
		ledgerStores = []string{linked(w.books), linked(w.books)}
	} else {
		w.inbox, w.books = filepath.Join(cmp.Or(dir, t.TempDir()), "inbox.db"), filepath.Join(cmp.Or(dir, t.TempDir()), "ledger.db")
		gatewayStores, ledgerStores = []string{w.inbox}, []string{w.books}
	}
	for i, store := range gatewayStores {
		n := newNode(t, fmt.Sprint("gateway ", i), store)
		n.admin, n.newCommand = testenv.FreeAddress(t), func() *exec.Cmd { return w.cli(n, "serve") }
		n.program.Store(new(cmp.Or(p.released, p.gateway)))
		n.setClock(0)
		for api := range n.apis {
			n.apis[api] = testenv.FreeAddress(t)
		}
		w.gateways = append(w.gateways, n)
	}
	for i, store := range ledgerStores {
		n := newNode(t, fmt.Sprint("ledger ", i), store)
		n.newCommand = func() *exec.Cmd {
			return w.command(checkout.Program(t, "ledger"), "-listen", n.listen, "-store", store)
		}
		w.ledgers = append(w.ledgers, n)
	}
	w.configure(func(*settings) {})
	for _, n := range w.nodes() {
		n.start()
	}
	if w.awaitNodes(); !w.settings.released {
		w.openShop()
	}
	return w
}

func (w *world) nodes() []*node { return slices.Concat(w.gateways, w.ledgers) }

func (w *world) command(path string, args ...string) *exec.Cmd {
	command := exec.CommandContext(w.t.Context(), path, args...) //nolint:gosec // Our own programs.
	command.Env = append(os.Environ(), "LEDGER_SECRET="+ledgerSecret)
	return command
}

// cli returns a command of a gateway's binary, on that gateway's machine.
func (w *world) cli(n *node, args ...string) *exec.Cmd {
	command := w.command(*n.program.Load(), args...)
	command.Dir, command.Env = n.dir, append(command.Env, clockVariable+"="+n.clockFile())
	return command
}

// openShop starts the consumers, and lets the provider sell once every gateway takes payments.
func (w *world) openShop() {
	w.consumers.start()
	w.provider.open.Store(true)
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

// sql writes the names of Postern's tables, which stand in braces, for this store.
func (w *world) sql(text string) string {
	if w.postgres != nil {
		return strings.NewReplacer("{", "postern.", "}", "").Replace(text)
	}
	return strings.NewReplacer("{", "postern_", "}", "").Replace(text)
}
