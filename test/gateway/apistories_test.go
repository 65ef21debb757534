package gateway_test

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/providermock"
	"github.com/postern/postern/test/internal/apptest"
)

// An apiBook holds one provider's stories. The file testdata/api-stories.yaml explains the fields.
type apiBook struct {
	Callback, Object string
	Ignored          []string
	Stories          map[string][]apiStep
}

type apiStep struct {
	Has, Callback, Hears, With, Raw string
	Mock                            map[string]string
}

// A callbackSigner completes a callback. Only some providers sign the id.
type callbackSigner struct {
	key  string
	sign func(id, body string) wholeRequest
}

func callbackSigners(t *testing.T) map[string]callbackSigner {
	signers := map[string]callbackSigner{}
	for name, s := range map[string]signer{"paypal": payPalSigner(t), "monobank": allSigners(t)["monobank"]} {
		signers[name] = callbackSigner{s.key, func(id, body string) wholeRequest {
			header, body := s.sign(id, body, time.Now())
			return wholeRequest{method: http.MethodPost, header: header, body: body}
		}}
	}
	asIs := func(_, body string) wholeRequest { return posted(strings.ReplaceAll(body, "$secret", secret)) }
	for name, sign := range map[string]func(id, body string) wholeRequest{
		"yookassa": asIs, "mollie-classic": asIs, "coingate": asIs,
		"xendit":      func(_, body string) wholeRequest { return posted(body, "X-Callback-Token", secret) },
		"flutterwave": func(_, body string) wholeRequest { return posted(body, "Verif-Hash", secret) },
		"strike": func(_, body string) wholeRequest {
			return posted(body, "X-Webhook-Signature", toHex(mac(sha256.New, secret, body)))
		},
		"opennode": func(id, body string) wholeRequest {
			return posted(body + "&hashed_order=" + toHex(mac(sha256.New, secret, id)))
		},
		"mercadopago": func(id, body string) wholeRequest {
			c := posted(body, "X-Signature", "ts=1,v1="+toHex(mac(sha256.New, secret, "id:"+id+";ts:1;")))
			c.query = "data.id=" + url.QueryEscape(id)
			return c
		},
		"midtrans": func(_, body string) wholeRequest {
			f := textsOf(t, body)
			signature := sum(sha512.New, f["order_id"]+f["status_code"]+f["gross_amount"]+secret)
			return posted(withMembers(t, body, fmt.Sprintf(`{"signature_key":"%x"}`, signature)))
		},
		"tbank": func(_, body string) wholeRequest {
			f := textsOf(t, body)
			token := sum(sha256.New, f["Amount"]+f["OrderId"]+secret+f["PaymentId"]+f["Status"]+f["TerminalKey"])
			return posted(withMembers(t, body, fmt.Sprintf(`{"Token":"%x"}`, token)))
		},
	} {
		signers[name] = callbackSigner{"secret: " + secret, sign}
	}
	return signers
}

func textsOf(t *testing.T, object string) (members map[string]string) {
	testenv.Check(t, json.Unmarshal([]byte(object), &members))
	return members
}

func withMembers(t *testing.T, object, changes string) string {
	var members map[string]json.RawMessage
	testenv.Check(t, json.Unmarshal([]byte(object), &members))
	testenv.Check(t, json.Unmarshal([]byte(changes), &members))
	return string(testenv.Must(json.Marshal(members))(t))
}

// An apiStage is one gateway with a source for each provider. One id is looked up at most every two seconds, so all
// stories take each step together.
type apiStage struct {
	*till
	raw     *apptest.App
	books   map[string]apiBook
	mocks   map[string]*providermock.Server
	signers map[string]callbackSigner
}

func openAPIStage(t *testing.T) *apiStage {
	s := &apiStage{raw: apptest.New(t, nil), mocks: map[string]*providermock.Server{}, signers: callbackSigners(t)}
	testenv.Check(t, yaml.Unmarshal(testenv.Must(os.ReadFile("testdata/api-stories.yaml"))(t), &s.books))
	app, lines := apptest.New(t, nil), []string{"sources:"}
	for _, name := range providermock.UnsignedProviders() {
		if s.books[name].Stories == nil {
			t.Fatalf("%s has no stories", name)
		}
		s.mocks[name] = providermock.Start(t, name)
		settings := append(asking(t, name, s.signers[name].key, account, s.mocks[name]), toBoth(s.raw, app))
		lines = append(lines, "  "+name+":\n    "+strings.Join(settings, "\n    "))
	}
	s.till = &till{rig: start(t, strings.Join(lines, "\n")), app: app}
	return s
}

// calls returns the log line of a callback.
func (s *apiStage) calls(provider, id, body string) map[string]string {
	s.t.Helper()
	c := s.signers[provider].sign(id, strings.ReplaceAll(body, "$id", id))
	return s.logged(func() {
		if got := s.do(c.method, "/hooks/"+provider+"?"+c.query, c.header, c.body); got.Status != http.StatusOK {
			s.t.Fatalf("%s: the callback gets %d %s", id, got.Status, got.Body)
		}
	})
}

func (s *apiStage) begin(provider, id string, step apiStep) {
	book, fill := s.books[provider], strings.NewReplacer("$id", id).Replace
	if step.Has != "" {
		s.mocks[provider].Put("payments", id, fill(withMembers(s.t, book.Object, step.Has)))
	}
	for place, object := range step.Mock {
		collection, name, _ := strings.Cut(fill(place), " ")
		s.mocks[provider].Put(collection, name, fill(object))
	}
	s.calls(provider, id, cmp.Or(step.Callback, book.Callback))
}

// play takes the step with that index in every story. It returns false if all stories have ended.
func (s *apiStage) play(index int) bool {
	steps, rawBefore := map[string]apiStep{}, len(s.raw.Received())
	var want []string
	for provider, book := range s.books {
		for title, story := range book.Stories {
			if id := provider + "-" + strings.ReplaceAll(title, " ", "-"); index < len(story) {
				steps[id] = story[index]
				s.begin(provider, id, story[index])
			}
		}
	}
	for id, step := range steps {
		if step.Hears != "" {
			want = append(want, id+" "+step.Hears)
		}
		if step.Raw != "" {
			testenv.Eventually(s.t, id+"'s event "+step.Raw, func() bool {
				return slices.ContainsFunc(s.raw.Received()[rawBefore:], func(got apptest.Received) bool {
					return got.Header.Get("Postern-Object") == id && got.Header.Get("Postern-Event-Type") == step.Raw
				})
			})
		}
	}
	for _, m := range s.hears(want...) {
		data := string(testenv.Must(json.Marshal(m.Data))(s.t))
		if part := strings.ReplaceAll(steps[m.Data.PaymentID].With, "$id", m.Data.PaymentID); !strings.Contains(data, part) {
			s.t.Errorf("step %d: %s lacks %s", index+1, data, part)
		}
	}
	return len(steps) > 0
}

func TestStoriesThatProvidersAPIsTell(t *testing.T) {
	t.Parallel()
	s := openAPIStage(t)
	for _, provider := range slices.Sorted(maps.Keys(s.books)) {
		for _, body := range s.books[provider].Ignored {
			if line := s.calls(provider, "other", body); line["detail"] != "it names nothing to look up" {
				t.Errorf("%s: %s is logged as %v", provider, body, line)
			}
		}
	}
	for index := 0; s.play(index); index++ {
		t.Logf("step %d has passed", index+1)
	}
}
