package redis

import (
	"errors"
	"fmt"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/postern/postern/internal/redisurl"
)

// ChangeLogin takes a URL that differs from the store's only in its users and passwords. No nonce is forgotten, and no
// request is refused because of the change.
//
// If the server does not accept the new login, ChangeLogin returns the reason. The store then keeps its connection,
// and each Check tries the new login again. So the server may get its new password before or after this call.
func (s *Store) ChangeLogin(url string) error {
	options, err := parse(url)
	if err != nil {
		return err
	}
	if redisurl.WithoutLogin(url) != s.place {
		return errors.New("redis: the new address must differ only in its users and passwords")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return fmt.Errorf("redis: %w", valkey.ErrClosing)
	}
	s.next = &options
	if err := s.adoptNext(); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}

// adoptNext replaces the client, if the server accepts the next login. It needs s.mu.
func (s *Store) adoptNext() error {
	client, err := redisurl.Connect(*s.next)
	if err != nil {
		return err
	}
	if s.client != nil {
		// Claims and checks that are under way still use the old client.
		time.AfterFunc(2*timeout, s.client.Close)
	}
	s.client, s.options, s.next = client, *s.next, nil
	s.current.Store(nil)
	return nil
}
