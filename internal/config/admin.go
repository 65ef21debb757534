package config

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// Admin holds the admin address and its tokens.
type Admin struct {
	Listen string
	// TLS is nil for plain HTTP. LoadAdmin leaves it nil too, so commands call Certificate.
	TLS      *tls.Certificate
	certFile string
	// TokenFile is set if the configuration gives no token.
	TokenFile string
	token     string
	// Named holds the tokens in admin_tokens.
	Named []Token
}

// A Token lets its holder read through the admin API. An operator's token also allows changes. An app's token allows
// only registering and reading the orders of its OrderScope. Support reads no payloads.
type Token struct {
	Name                   string
	Secret                 keyring.Secret
	Operator, App, Support bool
	OrderScope             string
}

func (l *Loader) readAdmin(o yamlread.Object) Admin {
	token := l.secret(o, "admin_token")
	a := l.readAdminListener(o)
	a.token = token.token()
	if host, _, _ := net.SplitHostPort(a.Listen); !spec.IsLoopback(host) && a.certFile == "" {
		o.Get("admin_listen").Warnf("is reachable from other machines over plain HTTP; keep it to a private network, or set admin_tls")
	}
	if a.token == "" {
		a.TokenFile = strings.TrimSuffix(l.file, filepath.Ext(l.file)) + ".token"
	} else if len(a.token) < 16 {
		token.Warnf("is short enough to guess; use 16 characters or more")
	}
	return a
}

func (l *Loader) readNamedTokens(v yamlread.Value, main Admin, sources []spec.Source) (tokens []Token) {
	owners := map[string]string{main.token: "admin_token"}
	for _, entry := range v.Entries() {
		if !name.Valid(entry.Name) || entry.Name == "admin" || entry.Name == "postern" {
			entry.Errorf("a token's name must be %s; the audit log reserves admin and postern", name.Rule)
		}
		o := entry.Object("token", "token_file", "role", "order_scope")
		value := l.requireSecret(o, "token", `make one with "openssl rand -hex 32"`)
		secret := value.token()
		switch {
		case len(secret) < 16:
			value.Errorf("is short enough to guess; use 16 characters or more")
		case owners[secret] != "":
			value.Errorf("is the same as %s; the audit log needs a separate token for each name", owners[secret])
		}
		owners[secret] = entry.Name
		role, scope := o.Get("role").OneOf("read-only", "operator", "app", "support"), o.Get("order_scope")
		if scope.Present() && role != "app" {
			scope.Errorf("needs role: app; other tokens can read the orders of every scope")
		}
		// Otherwise that token would become an operator's as soon as its entry is removed.
		if file := o.Get("token_file"); (role == "app" || role == "support") && file.Present() && l.isTokenFile(file, main) {
			file.Errorf("is also the file of the admin token, which is named after the configuration; choose another name")
		}
		inScope := func(s spec.Source) bool { return s.OrderScope == scope.Word("") }
		if role == "app" && !slices.ContainsFunc(sources, inScope) {
			entry.Warnf("no source has this token's order_scope, so no payment will be checked against its orders")
		}
		tokens = append(tokens, Token{
			Name: entry.Name, Secret: keyring.NewSecret(secret),
			Operator: role == "operator", App: role == "app", Support: role == "support", OrderScope: scope.Word(""),
		})
	}
	return tokens
}

func (l *Loader) isTokenFile(v yamlread.Value, a Admin) bool {
	named, err := os.Stat(l.path(v.Word("")))
	own, ownErr := os.Stat(a.TokenFile)
	return err == nil && ownErr == nil && os.SameFile(named, own)
}

// Token returns the token that the configuration or its token file holds.
func (a Admin) Token() (keyring.Secret, error) {
	if a.TokenFile == "" {
		return keyring.NewSecret(a.token), nil
	}
	raw, err := os.ReadFile(a.TokenFile)
	if err != nil {
		err = fmt.Errorf("read the admin token, which the gateway writes when it first starts: %w", err)
		return keyring.Secret{}, err
	}
	token := strings.TrimSpace(FileText(raw))
	if token == "" {
		return keyring.Secret{}, fmt.Errorf("%s is empty; delete it to have a new admin token made", a.TokenFile)
	}
	return keyring.NewSecret(token), nil
}

// EnsureToken is Token, but first makes the token file if there is none.
func (a Admin) EnsureToken() (keyring.Secret, error) {
	if token, err := a.Token(); !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := WriteNew(a.TokenFile, rand.Text()+"\n"); err != nil && !errors.Is(err, fs.ErrExist) {
		return keyring.Secret{}, fmt.Errorf("make the admin token (in a read-only folder, set admin_token): %w", err)
	}
	return a.Token()
}

// WriteNew writes a file that only its owner can read. It fails if the file exists.
func WriteNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
