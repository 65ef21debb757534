package fileaudit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
)

// latest is the name of the state that has the last recorded version of each item, whichever node had it.
const latest = ""

// A comparison holds one kind of item of one node's file.
type comparison struct {
	// kind starts the records' actions.
	kind string
	// name is the node's name. node names its state: that is latest if the store can have only one node.
	name, node string
	peers      []string
	file       model.FileState
	// replaced lists the items whose secret has changed although their tag has not.
	replaced []string
	// own is the item that each node has its own of, if any.
	own string
}

func same(a, b model.FileItem) bool { return a.Name == b.Name && a.About == b.About && a.Tag == b.Tag }

func (c comparison) decide(states map[string]model.FileState) model.FileChange {
	if states[latest] == nil {
		return model.FileChange{States: map[string]model.FileState{latest: c.file, c.node: c.file}}
	}
	// Some nodes get a new name at each start. A node that the store does not know is compared with the latest state.
	before, known := states[c.node]
	if !known {
		before = states[latest]
	}
	recorded := maps.Clone(states[latest])
	var change model.FileChange
	ids := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(c.file)))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		was, is := before[id], c.file[id]
		switch {
		case slices.Contains(c.replaced, id):
		case same(was, is):
			continue
		case known && same(recorded[id], is) && !recorded[id].StillHeld:
			continue // Another node has recorded this change.
		case !known && (id == c.own || c.peerHas(states, id, is)):
			continue // The new node only joins the others.
		}
		change.Records = append(change.Records, c.describe(id, was, is, known))
		switch {
		case is.Name != "":
			recorded[id] = is
		case !known && c.peerHas(states, id, was):
			// The new node may just have a smaller file. The item counts as removed only once no running node has it.
			recorded[id] = model.FileItem{StillHeld: true}
		default:
			delete(recorded, id)
		}
	}
	change.States = map[string]model.FileState{latest: recorded}
	change.States[c.node] = c.file
	return change
}

// peerHas reports whether the file of another running node has that version of an item.
func (c comparison) peerHas(states map[string]model.FileState, id string, item model.FileItem) bool {
	return slices.ContainsFunc(c.peers, func(peer string) bool {
		return states[peer] != nil && same(states[peer][id], item)
	})
}

func (c comparison) describe(id string, was, is model.FileItem, known bool) model.AuditRecord {
	where := "node " + c.name
	if !known {
		where = "the new node " + c.name
	}
	item := cmp.Or(is, was)
	record := model.AuditRecord{Subject: item.Subject, Source: item.Source}
	switch {
	case was.Name == "":
		record.Action = c.kind + ".file_add"
		record.Detail = fmt.Sprintf("added %s (%s) to the file of %s", is.Name, is.About, where)
	case is.Name == "":
		record.Action = c.kind + ".file_remove"
		record.Detail = fmt.Sprintf("removed %s (%s) from the file of %s", was.Name, was.About, where)
	default:
		var changes []string
		if was.Tag != is.Tag || slices.Contains(c.replaced, id) {
			changes = append(changes, "it has a new secret")
		}
		if was.About != is.About {
			changes = append(changes, fmt.Sprintf("it had %s; it now has %s", was.About, is.About))
		}
		record.Action = c.kind + ".file_change"
		record.Detail = fmt.Sprintf("changed %s in the file of %s: %s", is.Name, where, strings.Join(changes, "; "))
	}
	return record
}
