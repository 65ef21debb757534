package testenv

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib" // The driver "pgx".
)

// A Postgres is a PostgreSQL server that belongs to one test.
type Postgres struct {
	Address string

	t         testing.TB
	dir       string
	settings  []string
	process   *exec.Cmd
	frozen    []int
	databases atomic.Int32
}

// NewPostgres starts a server with those settings, each written name=value.
func NewPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	return NewPostgresIn(t, "", settings...)
}

// NewPostgresIn is like NewPostgres, and keeps the data under a folder that every user can enter.
func NewPostgresIn(t testing.TB, parent string, settings ...string) *Postgres {
	t.Helper()
	p := &Postgres{t: t, Address: FreeAddress(t), dir: serverDirIn(t, parent), settings: settings}
	return p.create("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale")
}

// create fills the data folder with a program, and starts the server.
func (p *Postgres) create(program string, args ...string) *Postgres {
	p.t.Helper()
	command := serverCommand(p.t, p.dir, program, append(args, "-D", p.dir, "--no-sync")...)
	if output, err := command.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", program, err, output)
	}
	p.Start()
	p.t.Cleanup(p.Crash)
	return p
}

func (p *Postgres) adminURL() string { return databaseURL(p.Address, "postgres") }

// Standby starts a replica of this server. Its application name is walreceiver.
func (p *Postgres) Standby() *Postgres {
	p.t.Helper()
	s := &Postgres{t: p.t, Address: FreeAddress(p.t), dir: serverDirIn(p.t, filepath.Dir(p.dir))}
	return s.create("pg_basebackup", "-d", p.adminURL(), "-R", "-c", "fast")
}

// Lag lets a standby have all that this server has committed so far, and then stops the standby.
func (p *Postgres) Lag(standby *Postgres) {
	p.t.Helper()
	db := Must(sql.Open("pgx", p.adminURL()))(p.t)
	defer func() { Check(p.t, db.Close()) }()
	var position string
	Check(p.t, db.QueryRowContext(p.t.Context(), `SELECT pg_current_wal_lsn()::text`).Scan(&position))
	Eventually(p.t, "the standby", func() (flushed bool) {
		Check(p.t, db.QueryRowContext(p.t.Context(),
			`SELECT count(*) > 0 FROM pg_stat_replication WHERE flush_lsn >= $1::pg_lsn`, position).Scan(&flushed))
		return flushed
	})
	standby.Crash()
}

// FailOver replaces this server, which must have crashed, with a standby that Lag has stopped. The address stays.
func (p *Postgres) FailOver(standby *Postgres) {
	p.t.Helper()
	Check(p.t, os.RemoveAll(p.dir))
	Check(p.t, os.Rename(standby.dir, p.dir))
	p.Start()
	p.Promote()
}

// RequirePasswords restarts the server, which then asks every user but postgres for a password.
func (p *Postgres) RequirePasswords() {
	p.t.Helper()
	const rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
	Check(p.t, os.WriteFile(filepath.Join(p.dir, "pg_hba.conf"), []byte(rules), 0o600))
	p.Crash()
	p.Start()
}

// Promote makes a standby a primary.
func (p *Postgres) Promote() { Exec(p.t, p.adminURL(), `SELECT pg_promote()`) }

// Start starts a server that has crashed.
func (p *Postgres) Start() { p.start(nil) }

// RestartUnder restarts the server under a wrapper program, such as strace. The command function gets a folder that the
// wrapper can write to, and returns the wrapper's arguments. RestartUnder returns that folder.
func (p *Postgres) RestartUnder(command func(dir string) []string) (dir string) {
	dir = serverDir(p.t)
	p.Crash()
	p.start(command(dir))
	return dir
}

func (p *Postgres) start(under []string) {
	p.t.Helper()
	host, port, _ := net.SplitHostPort(p.Address)
	args := []string{"-D", p.dir, "-h", host, "-p", port, "-k", "", "-c", "max_connections=300"}
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	p.process = serverCommand(p.t, p.dir, "postgres", args...)
	if under != nil {
		p.process.Path, p.process.Args = under[0], append(under, p.process.Args...)
	}
	startServer(p.t, p.process, p.adminURL())
	logServer(p.t, "PostgreSQL "+p.version())
}

func (p *Postgres) version() string {
	conn := Must(pgconn.Connect(p.t.Context(), p.adminURL()))(p.t)
	defer func() { Check(p.t, conn.Close(p.t.Context())) }()
	return conn.ParameterStatus("server_version")
}

// Crash ends the server without a checkpoint, so that it must recover.
func (p *Postgres) Crash() {
	_ = p.process.Process.Signal(syscall.SIGQUIT) // It may have ended already.
	_ = p.process.Wait()
}

// Freeze makes the server accept connections but answer nothing until Thaw, as if the network were cut.
func (p *Postgres) Freeze() {
	p.t.Helper()
	db := Must(sql.Open("pgx", p.adminURL()))(p.t)
	defer func() { Check(p.t, db.Close()) }()
	Check(p.t, db.PingContext(p.t.Context()))
	p.t.Cleanup(p.Thaw)
	p.frozen = []int{p.process.Process.Pid}
	Check(p.t, p.process.Process.Signal(syscall.SIGSTOP))
	var clients string
	Check(p.t, db.QueryRowContext(p.t.Context(), `SELECT string_agg(pid::text, ' ') FROM pg_stat_activity
		WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`).Scan(&clients))
	for pid := range strings.FieldsSeq(clients) {
		p.frozen = append(p.frozen, Must(strconv.Atoi(pid))(p.t))
		_ = syscall.Kill(p.frozen[len(p.frozen)-1], syscall.SIGSTOP) // It may have ended.
	}
}

// Thaw undoes Freeze.
func (p *Postgres) Thaw() {
	for _, pid := range p.frozen {
		_ = syscall.Kill(pid, syscall.SIGCONT) // It may have ended.
	}
	p.frozen = nil
}

// FillDisk makes every write beyond that offset in a file fail, until the server crashes and is started again.
func (p *Postgres) FillDisk(at uint64) {
	p.t.Helper()
	server := strconv.Itoa(p.process.Process.Pid)
	children := Must(os.ReadFile(filepath.Join("/proc", server, "task", server, "children")))(p.t)
	for i, pid := range append([]string{server}, strings.Fields(string(children))...) {
		output, err := serverCommand(p.t, p.dir, "prlimit", "--pid", pid, fmt.Sprint("--fsize=", at)).CombinedOutput()
		if err != nil && i == 0 { // A child process may have ended.
			p.t.Fatalf("prlimit: %v\n%s", err, output)
		}
	}
}

// Log returns what the server has logged since it started.
func (p *Postgres) Log() string { return p.process.Stderr.(*Log).String() }

// Database makes an empty database, and returns its URL. Options follow its name in CREATE DATABASE.
func (p *Postgres) Database(t testing.TB, options ...string) string {
	t.Helper()
	name := "test" + strconv.Itoa(int(p.databases.Add(1)))
	Exec(t, p.adminURL(), "CREATE DATABASE "+name+" "+strings.Join(options, " "))
	return databaseURL(p.Address, name)
}

// Drop removes the database at a URL.
func (p *Postgres) Drop(url string) {
	p.t.Helper()
	Exec(p.t, p.adminURL(), "DROP DATABASE "+Must(pgconn.ParseConfig(url))(p.t).Database+" WITH (FORCE)")
}

// PgBouncer starts a PgBouncer in transaction mode, with few connections to the server. It returns a function that
// changes a database's URL to go through that PgBouncer.
func (p *Postgres) PgBouncer() func(url string) string {
	t := p.t
	t.Helper()
	dir, address := serverDir(t), FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	_, serverPort, _ := net.SplitHostPort(p.Address)
	//nolint:gosec // The server may run as another user.
	Check(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), fmt.Appendf(nil, `[databases]
* = host=%[1]s port=%[3]s user=postgres
[pgbouncer]
listen_addr = %[1]s
listen_port = %[2]s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
max_client_conn = 500
server_round_robin = 1
server_login_retry = 1
`, host, port, serverPort), 0o644))
	process := serverCommand(t, dir, "pgbouncer", "pgbouncer.ini")
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	startServer(t, process, databaseURL(address, "postgres"))
	return func(url string) string { return strings.Replace(url, p.Address, address, 1) }
}

func databaseURL(address, name string) string {
	return "postgres://postgres:not-for-logs@" + address + "/" + name + "?sslmode=disable"
}

// Connect returns a pool that closes when the test ends.
func Connect(t testing.TB, url string) *sql.DB {
	t.Helper()
	db := Must(sql.Open("pgx", url+"&default_query_exec_mode=exec"))(t)
	t.Cleanup(func() { Check(t, db.Close()) })
	return db
}

// Exec runs statements on a connection of their own.
func Exec(t testing.TB, url, statements string) {
	t.Helper()
	db := Must(sql.Open("pgx", url))(t)
	defer func() { Check(t, db.Close()) }()
	Must(db.ExecContext(t.Context(), statements))(t)
}

func startServer(t testing.TB, process *exec.Cmd, url string) {
	t.Helper()
	log := new(Log)
	process.Stderr = log
	Check(t, process.Start())
	db := Must(sql.Open("pgx", url))(t)
	defer func() { Check(t, db.Close()) }()
	answered := false
	defer func() {
		if !answered {
			t.Log(log)
		}
	}()
	Eventually(t, process.Path, func() bool { return db.PingContext(t.Context()) == nil })
	answered = true
}

// serverUser returns the user to run servers as, because they refuse to run as root. It is nil unless we are root.
func serverUser(t testing.TB) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody := Must(user.Lookup("nobody"))(t)
	uid, gid := Must(strconv.Atoi(nobody.Uid))(t), Must(strconv.Atoi(nobody.Gid))(t)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func serverDir(t testing.TB) string { return serverDirIn(t, "") }

func serverDirIn(t testing.TB, parent string) string {
	dir := Must(os.MkdirTemp(parent, "postern-server"))(t) //nolint:usetesting // Another user cannot enter t.TempDir.
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	if owner := serverUser(t); owner != nil {
		Check(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	return dir
}

func serverCommand(t testing.TB, dir, name string, args ...string) *exec.Cmd {
	t.Helper()
	// Debian keeps these off the path. The last place that has the program wins.
	places, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	places = append(places, "/usr/sbin/"+name)
	if chosen := os.Getenv("POSTERN_TEST_POSTGRES_BIN"); chosen != "" {
		places = append(places, filepath.Join(chosen, name))
	}
	for _, place := range places {
		if _, err := os.Stat(place); err == nil { //nolint:gosec // The developer chooses the directory.
			name = place
		}
	}
	// The test's context is not used, because it would kill a server and leave the server's children running.
	command := exec.CommandContext(context.Background(), Program(t, name), args...) //nolint:gosec // A test's input.
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Credential: serverUser(t)}
	return command
}
