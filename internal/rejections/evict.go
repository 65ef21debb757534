package rejections

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// networkOf returns the range that one party commonly controls.
func networkOf(sender netip.Addr) netip.Prefix {
	bits := 48
	if sender.Is4() {
		bits = 24
	}
	network, _ := sender.Prefix(bits) // The zero address is in the zero network.
	return network
}

// survivorsOfAnySize is survivors for a source whose requests count up to largest.
//
// A request of over half the limit would either not fit, or push out most of the
// others. Such requests are kept beside the limit, in room for one of the largest.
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

// survivors says which of some requests, given oldest first, fit in a limit.
//
// It is as if the oldest request were evicted again and again from the heaviest
// network's heaviest sender. Requests that lack a well-formed signature count as
// another sender's, which helps where all come through one proxy.
func survivors(all []model.Rejection, limit int) []bool {
	type sender struct {
		address string
		junk    bool
	}
	order := make([]int, len(all))
	for i := range order {
		order[i] = len(all) - 1 - i
	}
	sortByShare(order, all, func(r *model.Rejection) sender {
		return sender{r.Sender, slices.Contains([]scheme.Reason{scheme.MissingHeader, scheme.MalformedSignature, scheme.MalformedTimestamp}, scheme.Reason(r.Reason))}
	})
	sortByShare(order, all, func(r *model.Rejection) netip.Prefix {
		address, _ := netip.ParseAddr(r.Sender)
		return networkOf(address)
	})
	stays := make([]bool, len(all))
	for _, i := range order {
		if all[i].Bytes <= limit {
			stays[i], limit = true, limit-all[i].Bytes
		}
	}
	return stays
}

// sortByShare puts first the requests that their party can keep with least room,
// given that it keeps its own in the present order.
func sortByShare[Party comparable](order []int, all []model.Rejection, partyOf func(*model.Rejection) Party) {
	held, share := map[Party]int{}, make([]int, len(all))
	for _, i := range order {
		party := partyOf(&all[i])
		held[party] += all[i].Bytes
		share[i] = held[party]
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(share[a], share[b]) })
}
