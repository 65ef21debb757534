package sqlite_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/testenv"
)

func TestOpenKeepsABackupBesideTheStore(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "postern.db")
	testenv.Check(t, os.WriteFile(path+".backup", []byte("an operator's backup"), 0o600))
	testenv.Check(t, testenv.Must(sqlite.Open(t.Context(), path))(t).Close())
	testenv.Must(os.Stat(path + ".backup"))(t)
}
