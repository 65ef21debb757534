package keys_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
)

const day = 24 * time.Hour

// An operator changes the keys of one node. Each change returns what the operator is told.
type operator struct {
	*testing.T
	*node
	store   *store.Store
	secrets int
}

func (o *operator) told(result keys.Result, err error) string {
	o.Helper()
	testenv.Check(o, err)
	time.Sleep(time.Second)
	text := strings.Join(result.Details, "\n")
	for _, warning := range result.Warnings {
		text += "\nwarning: " + warning
	}
	return text
}

func (o *operator) add(change func(*keys.Addition)) string {
	o.Helper()
	o.secrets++
	a := addition(fmt.Sprint("secret-", o.secrets))
	change(&a)
	return o.told(o.Add(o.Context(), a))
}

func (o *operator) rotate(grace time.Duration) string {
	o.Helper()
	return o.add(func(a *keys.Addition) { a.Rotate, a.Grace = true, grace })
}

func (o *operator) extend(id string, grace time.Duration) {
	o.Helper()
	o.told(o.Extend(o.Context(), shop, id, keys.Extension{Grace: grace}))
}

func (o *operator) undo(id string) string {
	o.Helper()
	return o.told(o.Undo(o.Context(), shop, id, false))
}

// signs records traffic of a key.
func (o *operator) signs(id string) {
	use := model.KeyUse{Events: 1, FirstUsed: time.Now(), LastUsed: time.Now()}
	update := model.CounterUpdate{Keys: map[model.KeyRef]model.KeyUse{{Owner: o.Owner(shop), ID: id}: use}}
	testenv.Check(o, o.store.Counters.AddCounts(o.Context(), update, time.Second))
}

// has checks the time that each key has left, or its state if it is not active.
func (o *operator) has(want string) {
	o.Helper()
	var got []string
	for _, k := range testenv.Must(o.List(o.Context()))(o) {
		switch left := time.Until(k.NotAfter); {
		case k.State != keys.Active:
			got = append(got, string(k.State))
		case k.NotAfter.IsZero():
			got = append(got, "endless")
		case left > day:
			got = append(got, fmt.Sprintf("%.0fd", left.Hours()/24))
		default:
			got = append(got, fmt.Sprintf("%.0fm", left.Minutes()))
		}
	}
	if strings.Join(got, " ") != want {
		o.Fatalf("the keys are %q, want %q", got, want)
	}
}

func runStories(t *testing.T, stories map[string]func(*operator)) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := fixture.Store(t)
				o := &operator{T: t, node: testenv.Must(start(t, s, true, "a"))(t), store: s}
				o.signs("v1")
				time.Sleep(time.Second)
				story(o)
			})
		})
	}
}

func TestLaterGrace(t *testing.T) {
	runStories(t, map[string]func(*operator){
		"lengthens the key in use": func(o *operator) {
			o.rotate(10 * time.Minute)
			testenv.Contains(o, o.rotate(14*day), "added v3", "key v1 ends at 2000-01-15", "instead of 2000-01-01", "key v2 ends")
			o.has("14d 14d endless")
			o.rotate(time.Hour)
			o.has("60m 60m 60m endless")
		},
		"lengthens a key that was only extended": func(o *operator) {
			o.rotate(10 * time.Minute)
			o.extend("v1", time.Hour)
			o.rotate(14 * day)
			o.has("14d 14d endless")
		},
		"spares a key that the sender has left": func(o *operator) {
			o.rotate(10 * time.Minute)
			o.signs("v2")
			testenv.Contains(o, o.rotate(14*day), "as before, because the sender has switched")
			o.has("10m 14d endless")
		},
		"spares a key that was cut short": func(o *operator) {
			o.rotate(14 * day)
			o.extend("v1", 10*time.Minute)
			testenv.Contains(o, o.rotate(14*day), `warning: key "v1" does not get the whole grace: an operator chose`)
			o.has("10m 14d endless")
		},
		"stops at the key's own end": func(o *operator) {
			o.add(func(a *keys.Addition) { a.NotAfter = time.Now().Add(5 * day) })
			o.rotate(10 * time.Minute)
			o.rotate(14 * day)
			o.has("14d 5d 14d endless")
		},
		"revives nothing": func(o *operator) {
			o.rotate(10 * time.Minute)
			time.Sleep(time.Hour)
			o.told(o.Retire(o.Context(), shop, "v2", true))
			testenv.Contains(o, o.rotate(14*day), `warning: key "v1" expired at`)
			o.has("expired retired endless")
		},
	})
}

func TestUndoAndRetire(t *testing.T) {
	runStories(t, map[string]func(*operator){
		"undo takes back one rotation at a time": func(o *operator) {
			o.rotate(10 * time.Minute)
			o.rotate(14 * day)
			_, err := o.Undo(o.Context(), shop, "v2", true)
			wantError[model.Refusal](o.T, err, `key "v3" is newer`)
			testenv.Contains(o, o.undo("v3"), "key v2 has no end", `warning: key "v1" still ends`)
			o.has("14d endless retired")
			if told := o.undo("v2"); strings.Contains(told, "warning") {
				o.Error(told)
			}
			o.has("endless retired retired")
			_, err = o.Undo(o.Context(), shop, "v2", true)
			wantError[model.Refusal](o.T, err, "nothing was changed")
		},
		"undo gives each key its own end again": func(o *operator) {
			o.add(func(a *keys.Addition) { a.NotAfter = time.Now().Add(5 * day) })
			o.rotate(time.Hour)
			testenv.Contains(o, o.undo("v3"), `warning: key "v2" still ends`)
			o.has("endless 5d retired")
		},
		"undo needs a valid key, and spares one in use": func(o *operator) {
			o.rotate(10 * time.Minute)
			time.Sleep(time.Hour)
			_, err := o.Undo(o.Context(), shop, "v2", true)
			wantError[model.Refusal](o.T, err, "first extend")
			o.extend("v1", 0)
			o.signs("v2")
			_, err = o.Undo(o.Context(), shop, "v2", false)
			wantError[model.Refusal](o.T, err, "it was used")
			o.has("10d endless")
			o.told(o.Undo(o.Context(), shop, "v2", true))
			o.has("endless retired")
		},
		"retire says what is left": func(o *operator) {
			o.rotate(10 * time.Minute)
			testenv.Contains(o, o.told(o.Retire(o.Context(), shop, "v2", false)), "warning: source shop has no valid key after")
			o.has("10m retired")
			testenv.Contains(o, o.told(o.Retire(o.Context(), shop, "v1", true)), "warning: source shop has no valid key now")
			_, err := o.Retire(o.Context(), shop, "v1", true)
			wantError[model.Refusal](o.T, err, "nothing was changed")
		},
		"an end is extended once": func(o *operator) {
			o.rotate(2 * day)
			seen := keys.Extension{IfEnds: testenv.Must(o.List(o.Context()))(o)[0].NotAfter}
			o.told(o.Extend(o.Context(), shop, "v1", seen))
			_, err := o.Extend(o.Context(), shop, "v1", seen)
			wantError[model.Refusal](o.T, err, "nothing was changed")
			o.has("12d endless")
		},
	})
}

func TestDamagedSecrets(t *testing.T) {
	n := testenv.Must(start(t, fixture.Store(t), true, "a"))(t)
	add := func(secret string, strict bool) (keys.Result, error) {
		a := addition(secret)
		a.Strict = strict
		return n.Add(t.Context(), a)
	}
	for secret, want := range map[string]string{
		`"abc"`: "quotes", `"abc",`: "quote", "abc'": "quote", "‘abc’": "quote", "abc\t": "white space",
		"a\u200bbc": "invisible", "SHOP_SECRET=abc": "env file", "${SECRET}": "variable", "ab••••": "hidden",
	} {
		_, err := add(secret, true)
		if refused, _ := errors.AsType[keys.FieldError](err); refused.Field != "secret" || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want the secret refused with %q", secret, err, want)
		}
		testenv.Contains(t, fmt.Sprint(testenv.Must(add(secret, false))(t).Warnings), want)
	}
	for _, sound := range []string{"QUJD_RA==", "it's a pass phrase", "пароль", "AB=cd"} {
		testenv.Must(add(sound, true))(t)
	}
}
