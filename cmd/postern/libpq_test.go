package main_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestCheckNamesLibpqParametersThatAreNotHonoured(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.configure(nil, "store: postgres://db/payments?keepalives=1&sslcrl=revoked.pem&gssencmode=require")
	testenv.Contains(t, s.run(2, "", "check"), "the parameter sslcrl is not supported", "the parameter gssencmode is not supported")

	// libpq would read this list without being told to.
	testenv.Check(t, os.Mkdir(filepath.Join(s.dir, ".postgresql"), 0o700))
	s.write(".postgresql/root.crl", "")
	s.env = []string{"HOME=" + s.dir, "PGLOADBALANCEHOSTS=random"}
	s.configure(nil, "store: postgres://db/payments?sslmode=verify-full&sslrootcert="+testenv.NewCA(t).File)
	testenv.Contains(t, s.run(0, "", "check"), "root.crl is not read", "PGLOADBALANCEHOSTS has no effect")
}
