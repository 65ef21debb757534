package rejections

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// networkOf returns the range of addresses that one sender commonly controls.
func networkOf(sender netip.Addr) netip.Prefix {
	bits := 48
	if sender.Is4() {
		bits = 24
	}
	network, _ := sender.Prefix(bits) // The zero address is in the zero network.
	return network
}

// survivorsOfAnySize is survivors for a source whose requests may be as large as largest. A request of over half the
// limit would push out most others. So such requests have separate space, which is the size of one largest request.
func survivorsOfAnySize(all []model.Rejection, limit, largest int) []bool {
	isLarge := func(r model.Rejection) bool { return r.Bytes > limit/2 }
	if limit == 0 || !slices.ContainsFunc(all, isLarge) {
		return survivors(all, limit)
	}
	var small, large []model.Rejection
	for _, r := range all {
		if isLarge(r) {
			large = append(large, r)
		} else {
			small = append(small, r)
		}
	}
	smallStays, largeStays := survivors(small, limit), survivors(large, largest)
	stays := make([]bool, len(all))
	for i, r := range all {
		if isLarge(r) {
			stays[i], largeStays = largeStays[0], largeStays[1:]
		} else {
			stays[i], smallStays = smallStays[0], smallStays[1:]
		}
	}
	return stays
}

// survivors says which requests fit in a limit. They are given oldest first.
// It repeatedly evicts, in effect, the oldest request of the largest sender in the largest network.
func survivors(all []model.Rejection, limit int) []bool {
	stays := make([]bool, len(all))
	for _, i := range fairOrder(all) {
		if all[i].Bytes <= limit {
			stays[i], limit = true, limit-all[i].Bytes
		}
	}
	return stays
}

// fairOrder returns the indexes of requests so that networks and their senders take turns, each with its newest first.
// Requests without a well-formed signature count as a separate sender, which helps if all come through one proxy.
func fairOrder(all []model.Rejection) []int {
	type sender struct {
		address string
		junk    bool
	}
	order := make([]int, len(all))
	for i := range order {
		order[i] = len(all) - 1 - i
	}
	junk := []scheme.Reason{scheme.MissingHeader, scheme.MalformedSignature, scheme.MalformedTimestamp}
	sortByShare(order, all, func(r *model.Rejection) sender {
		return sender{r.Sender, slices.Contains(junk, scheme.Reason(r.Reason))}
	})
	sortByShare(order, all, func(r *model.Rejection) netip.Prefix {
		address, _ := netip.ParseAddr(r.Sender)
		return networkOf(address)
	})
	return order
}

// sortByShare sorts requests by how many bytes their sender or network needs to keep them and those before them.
func sortByShare[Party comparable](order []int, all []model.Rejection, partyOf func(*model.Rejection) Party) {
	held, share := map[Party]int{}, make([]int, len(all))
	for _, i := range order {
		party := partyOf(&all[i])
		held[party] += all[i].Bytes
		share[i] = held[party]
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(share[a], share[b]) })
}
