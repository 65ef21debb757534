package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/keyring"
)

func holderOf(h keys.Holder) api.Holder { return api.Holder(h) }

func keyOf(k keys.Key) api.Key {
	return api.Key{
		Holder: holderOf(k.Holder), ID: k.ID, Group: k.Group, Origin: k.Origin, State: string(k.State),
		Fingerprint: k.Fingerprint, MasterKey: k.MasterKey, NotBefore: k.NotBefore, NotAfter: k.NotAfter,
		Events: k.Events, LastUsed: k.LastUsed, LastRefused: k.LastRefused, SafeToRetire: k.SafeToRetire, Why: k.Why,
		ReplacedAt: k.ReplacedAt, CanExtend: k.CanExtend, FileNotAfter: k.FileNotAfter, Needed: k.Needed,
	}
}

func resultOf(r keys.Result, err error) (api.Result, error) {
	return api.Result{Keys: each(r.Keys, keyOf), Details: r.Details, Warnings: r.Warnings}, err
}

func (s *Server) listKeys(ctx context.Context, q query) (api.Keys, error) {
	ring := s.parts.Keys
	differs := func(name, value string) bool { return q.Has(name) && q.Get(name) != value }
	unwanted := func(h keys.Holder) bool {
		return differs("source", h.Source) || differs("api", h.API) || differs("client", h.Client)
	}
	list, err := ring.List(ctx)
	list = slices.DeleteFunc(list, func(k keys.Key) bool { return unwanted(k.Holder) })
	holders := each(slices.DeleteFunc(ring.Holders(), unwanted), holderOf)
	result := api.Keys{Keys: each(list, keyOf), Holders: holders, CanAdd: len(ring.Masters()) > 0}
	for _, h := range holders {
		if source := s.parts.Sources()[h.Source]; source != nil && !source.Scheme.HasProof() {
			result.Unsigned = append(result.Unsigned, h)
		}
	}
	return result, err
}

// changesKeys makes the handler of an operation on the keys of one holder.
func changesKeys(change func(context.Context, query, keys.Holder) (keys.Result, error)) handler {
	return returns(func(ctx context.Context, q query) (api.Result, error) {
		if q.Has("source") == q.Has("api") || q.Has("api") != q.Has("client") {
			return api.Result{}, badRequest("name either a source, or an api and its client")
		}
		holder := keys.Holder{Source: q.Get("source"), API: q.Get("api"), Client: q.Get("client")}
		return resultOf(change(ctx, q, holder))
	})
}

func readKey(body io.Reader) (key api.NewKey, err error) {
	decoder := json.NewDecoder(io.LimitReader(body, 2*api.MaxKeyBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&key); err != nil || (key.Secret == "") == (key.PublicKey == "") {
		// The decoder's error is left out, because it could quote a part of the secret.
		return key, badRequest(`the body must be {"secret": "…"} or {"public_key": "…"}`)
	}
	return key, nil
}

// addKey makes the handler that stores a key. With rotate, it also sets when the other keys expire.
func (s *Server) addKey(rotate bool) handler {
	return changesKeys(func(ctx context.Context, q query, holder keys.Holder) (keys.Result, error) {
		result, err := s.parts.Keys.Add(ctx, keys.Addition{
			Holder: holder, ID: q.Get("id"), Group: q.Get("group"), Algorithm: q.Get("algorithm"),
			NotBefore: q.time("not_before"), NotAfter: q.time("not_after"), Rotate: rotate, Grace: q.duration("grace"),
			Material: keyring.NewSecret(q.key.Secret + q.key.PublicKey), Public: q.key.PublicKey != "",
			Strict: q.flag("strict"),
		})
		if refused, ok := errors.AsType[keys.FieldError](err); ok {
			problem := s.ProblemOf(err)
			problem.Param = refused.Field
			return result, &problem
		}
		return result, err
	})
}

func (s *Server) retireKey(ctx context.Context, q query, holder keys.Holder) (keys.Result, error) {
	return s.parts.Keys.Retire(ctx, holder, q.Get("id"), q.flag("force"))
}

func (s *Server) undoRotation(ctx context.Context, q query, holder keys.Holder) (keys.Result, error) {
	return s.parts.Keys.Undo(ctx, holder, q.Get("id"), q.flag("force"))
}

func (s *Server) extendKey(ctx context.Context, q query, holder keys.Holder) (keys.Result, error) {
	extension := keys.Extension{Grace: q.duration("grace"), Forever: q.flag("forever"), IfEnds: q.time("if_ends")}
	if extension.Forever && q.Has("grace") {
		return keys.Result{}, badRequest("give grace or forever, not both")
	}
	return s.parts.Keys.Extend(ctx, holder, q.Get("id"), extension)
}

func (s *Server) resealKeys(ctx context.Context, _ query) (api.Result, error) {
	return resultOf(s.parts.Keys.Reseal(ctx))
}
