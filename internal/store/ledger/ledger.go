// Package ledger stores payments, their reports and their orders, and queues the messages about them.
package ledger
