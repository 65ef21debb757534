package db

import (
	"context"
	"database/sql"
	"errors"

	"github.com/postern/postern/internal/store/codec"
)

// Every value of a [codec.Column] is written and read through this file.

// Keys are the data keys of a process.
type Keys interface {
	// Writing returns the key that encrypts, or nil if nothing is to be encrypted.
	Writing() *codec.Key
	// Find returns [codec.ErrDamaged] if the key is gone for good. Any other error is a fault of this node.
	Find(ctx context.Context, id int64) (*codec.Key, error)
}

// UseKeys sets the data keys. Call it once, before a [codec.Column] is used.
func (d *DB) UseKeys(keys Keys) { d.keys = keys }

// Encode returns the stored form of a value.
func (c *Conn) Encode(at codec.Cell, value []byte) []byte {
	stored, err := codec.Encode(c.db.keys.Writing(), at, value)
	c.Fail(err)
	return stored
}

// EncodeText is Encode for a column of text.
func (c *Conn) EncodeText(at codec.Cell, text string) string {
	return string(c.Encode(at, []byte(text)))
}

// Decode returns the value of a cell, and false if it cannot be decrypted. Such damage does not fail the Conn, so it
// harms no other row. A key that only this node lacks does fail it. The body of [Query.Each] may call Decode.
func (c *Conn) Decode(at codec.Cell, stored []byte) (value []byte, whole bool) {
	value, err := codec.Decode(func(id int64) (*codec.Key, error) { return c.db.keys.Find(c.ctx, id) }, at, stored)
	if !errors.Is(err, codec.ErrDamaged) {
		c.Fail(err)
	}
	return value, err == nil
}

// Undecryptable is shown in the place of a text that cannot be decrypted.
const Undecryptable = "(this text cannot be decrypted)"

// DecodeText is Decode for a text that is only shown.
func (c *Conn) DecodeText(at codec.Cell, stored string) string {
	text, whole := c.Decode(at, []byte(stored))
	if !whole {
		return Undecryptable
	}
	return string(text)
}

// Text scans a text with DecodeText. Columns are scanned in order, so at may use the columns before this one.
func (c *Conn) Text(into *string, at func() codec.Cell) sql.Scanner {
	return ScanFunc(func(value any) error {
		var stored sql.NullString
		err := stored.Scan(value)
		*into = c.DecodeText(at(), stored.String)
		return err
	})
}

// A ScanFunc is a [sql.Scanner].
type ScanFunc func(value any) error

// Scan calls the function.
func (f ScanFunc) Scan(value any) error { return f(value) }
