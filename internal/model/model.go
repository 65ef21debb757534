// Package model holds the values that pass between the store and the packages that use it, and their errors. It has no
// SQL and makes no requests.
package model

import "errors"

// ErrNotFound means that the store has no such event, destination or other item.
var ErrNotFound = errors.New("not found")

// ErrNotRun means that a transactional handler was not called, because the store failed before that.
var ErrNotRun = errors.New("the handler was not called")

// A Refusal is the error for a request that the store understood and will not carry out. Trying again does not help.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Invalid is the error for a request with a value that cannot be right. It says which value, and why.
type Invalid string

func (i Invalid) Error() string { return string(i) }
