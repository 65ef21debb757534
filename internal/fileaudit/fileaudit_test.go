package fileaudit_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/fileaudit"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
	"github.com/postern/postern/keyring"
)

// A cluster is a store that can fail, and its running nodes.
type cluster struct {
	*audit.Store
	t       *testing.T
	running map[string]*fileaudit.Recorder
	down    bool
	// seen is how many records have been checked.
	seen int
}

func newCluster(t *testing.T) *cluster {
	return &cluster{Store: fixture.Store(t).Audit, t: t, running: map[string]*fileaudit.Recorder{}}
}

func (c *cluster) FileSalt(ctx context.Context) (string, error) {
	if c.down {
		return "", errors.New("the store is down")
	}
	// With a fixed salt, the tags of two secrets cannot be equal by chance.
	_, err := c.Store.FileSalt(ctx)
	return "a salt for the tests", err
}

// apply starts a node or reloads it. Each token is a name, an equals sign and a secret.
func (c *cluster) apply(node string, tokens ...string) {
	if c.running[node] == nil {
		peers := func(context.Context) (others []model.Node, _ error) {
			for name := range c.running {
				if name != node {
					others = append(others, model.Node{Name: name})
				}
			}
			return others, nil
		}
		c.running[node] = fileaudit.New(c, peers, slog.New(slog.DiscardHandler))
	}
	file := fileaudit.File{Node: node, OwnToken: "admin"}
	for _, token := range tokens {
		name, secret, _ := strings.Cut(token, "=")
		file.Tokens = append(file.Tokens, fileaudit.Token{Name: name, Secret: keyring.NewSecret(secret)})
	}
	c.running[node].Record(c.t.Context(), file)
}

func (c *cluster) stop(node string) { delete(c.running, node) }

func (c *cluster) restart(node string, tokens ...string) {
	c.stop(node)
	c.apply(node, tokens...)
}

// recorded checks the records since the last check.
func (c *cluster) recorded(want ...string) {
	c.t.Helper()
	records := testenv.Must(c.Audit(c.t.Context(), model.AuditFilter{}, 0, 100))(c.t)
	slices.Reverse(records)
	var got []string
	for _, r := range records[c.seen:] {
		got = append(got, strings.TrimPrefix(r.Action, "tokens.file_")+strings.TrimPrefix(r.Subject, "token"))
	}
	if c.seen = len(records); !slices.Equal(got, want) {
		c.t.Fatalf("got %q, want %q", got, want)
	}
}

// These look like generated tokens, whose tags are quick.
const (
	ann, newAnn = "ann=AAAAAAAAAAAAAAAAAAAAAAAAAA", "ann=CCCCCCCCCCCCCCCCCCCCCCCCCC"
	bob         = "bob=BBBBBBBBBBBBBBBBBBBBBBBBBB"
)

func TestChangeIsRecordedOnce(t *testing.T) {
	c := newCluster(t)
	c.apply("one", ann, "admin=DDDDDDDDDDDDDDDDDDDDDDDDDD")
	c.apply("two", ann, "admin=EEEEEEEEEEEEEEEEEEEEEEEEEE")
	c.recorded()
	c.restart("one", newAnn, bob)
	c.recorded("remove admin", "change ann", "add bob")
	for range 2 {
		c.restart("two", ann)
		c.restart("one", newAnn, bob)
	}
	c.apply("two", newAnn, bob)
	c.recorded()
	c.apply("two", ann)
	c.apply("one", ann)
	c.recorded("change ann", "remove bob")
}

func TestNodesWithNewNames(t *testing.T) {
	c := newCluster(t)
	c.apply("a", ann, bob)
	c.apply("b", ann)
	c.recorded("remove bob")
	c.apply("c", ann, bob)
	c.apply("d", ann)
	c.stop("a")
	c.stop("c")
	c.recorded()

	// The change is rolled back.
	c.apply("e", ann, bob)
	c.apply("f", ann, bob)
	c.recorded("add bob")
}

func TestSmallerFileHidesNoRemoval(t *testing.T) {
	c := newCluster(t)
	c.apply("large", ann, bob)
	c.apply("small", ann)
	c.recorded("remove bob")
	c.restart("large", ann, bob)
	c.restart("small", ann)
	c.recorded()
	c.apply("large", ann)
	c.recorded("remove bob")
}

func TestFailureIsMadeGood(t *testing.T) {
	c := newCluster(t)
	c.apply("one", ann)
	c.down = true
	c.apply("one", ann, bob)
	c.recorded()
	c.down = false
	c.running["one"].Retry(t.Context())
	c.running["one"].Retry(t.Context())
	c.recorded("add bob")
}

func TestStoreCannotConfirmAGuess(t *testing.T) {
	c := newCluster(t)
	c.apply("one", "short=hunter2", "long=correct-horse-battery")
	c.apply("one", "short=hunter3", "long=correct-horse-battery")
	c.restart("one", "short=hunter3", "long=correct-horse-staple")
	c.recorded("change short", "change long")

	var stored model.FileState
	read := func(states map[string]model.FileState) model.FileChange {
		stored = states["one"]
		return model.FileChange{}
	}
	testenv.Check(t, c.ChangeFileStates(t.Context(), "tokens", []string{"one"}, read))
	all := fmt.Sprint(stored, testenv.Must(c.Audit(t.Context(), model.AuditFilter{}, 0, 100))(t))
	if stored["short"].Tag != "" || len(stored["long"].Tag) != 4 || strings.Contains(all, "hunter") || strings.Contains(all, "horse") {
		t.Errorf("the store has %s", all)
	}
}
