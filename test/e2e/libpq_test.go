package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

func TestCheckNamesLibpqParametersThatAreNotHonoured(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Configure(nil, "store: postgres://db/payments?keepalives=1&sslcrl=revoked.pem&gssencmode=require")
	testenv.Contains(t, s.Run(2, "", "check"), "the parameter sslcrl is not supported", "the parameter gssencmode is not supported")

	// libpq would read this list without being told to.
	testenv.Check(t, os.Mkdir(filepath.Join(s.Dir, ".postgresql"), 0o700))
	s.Write(".postgresql/root.crl", "")
	s.Env = []string{"HOME=" + s.Dir, "PGLOADBALANCEHOSTS=random"}
	s.Configure(nil, "store: postgres://db/payments?sslmode=verify-full&sslrootcert="+testenv.NewCA(t).File)
	testenv.Contains(t, s.Run(0, "", "check"), "root.crl is not read", "PGLOADBALANCEHOSTS has no effect")
}
