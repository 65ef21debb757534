// Package torture holds only tests. They run real gateways and ledgers under
// injected faults, and check them by what senders and apps saw.
//
// Begin with record_test.go, which is the checker, and torture_test.go.
package torture
