package redis

import (
	"errors"
	"fmt"
	"strings"

	"github.com/valkey-io/valkey-go"
)

// ErrMayEvict means that the server's maxmemory-policy is not noeviction.
var ErrMayEvict = errors.New("the server may evict live nonces; set its maxmemory-policy to noeviction")

// A serverState holds the fields of INFO that change when the server may have lost a nonce.
type serverState struct {
	// runID changes at each start of the server.
	runID string
	// replicationID changes when the server copies another's data, and when it is promoted.
	// It also changes, with no loss, when a master gets its first replica or has been without any for a while.
	replicationID string
	// plainMaster is true for a master that shows no sign of having been a replica.
	plainMaster bool
	// evictedKeys counts the evictions under any earlier policy. It is empty if eviction is allowed.
	evictedKeys string
}

// inspect reads a reply to INFO, and refuses a server that cannot be trusted with nonces.
func (s *Store) inspect(reply valkey.ValkeyResult) (serverState, error) {
	info, err := reply.ToString()
	if err != nil {
		return serverState{}, err
	}
	// A promoted server keeps the id of its former master here. Otherwise the field is all zeros.
	formerMaster := strings.Trim(infoField(info, "master_replid2"), "0")
	state := serverState{
		runID:         infoField(info, "run_id"),
		replicationID: infoField(info, "master_replid"),
		plainMaster:   infoField(info, "role") == "master" && formerMaster == "",
	}
	if state.runID == "" {
		return serverState{}, errors.New("INFO gives no run_id, so a restart could not be noticed")
	}
	if s.allowEviction {
		return state, nil
	}
	switch infoField(info, "maxmemory_policy") {
	case "noeviction":
		state.evictedKeys = infoField(info, "evicted_keys")
		return state, nil
	case "":
		return serverState{}, fmt.Errorf("INFO gives no maxmemory_policy, so %w", ErrMayEvict)
	default:
		return serverState{}, ErrMayEvict
	}
}

// infoField returns "" for a field that is absent.
func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
