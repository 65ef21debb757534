package browser_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern/postern/test/internal/site"
)

// seesKeyNotice waits for a notice of that tone that has each text.
func (b *browser) seesKeyNotice(tone string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("document.querySelector('[data-notice].%s').innerText.includes(%q)", tone, text))
	}
}

func TestRotationIsCorrectedAndUndone(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings = "retry_horizon: 1ms"
	s.Configure(nil, namedTokens+"\n"+site.MasterKey)
	s.Start("serve")
	s.Post(order(1)).Want(t, http.StatusOK, "ok")
	b := newBrowser(t, s)
	b.open("/keys?source=stripe")
	b.signIn(onCallToken)
	b.sees("Keys of source stripe", "Show all keys")
	b.press("Rotate")

	// A secret in quotes is stored only if the operator insists, and then not as a plain success.
	b.fill("secret", `"whsec_2"`)
	b.fill("grace", "10m")
	b.press("Store the key")
	b.until("document.querySelector('[name=secret][aria-invalid]').parentElement.innerText.includes('wrapped in quotes')")
	b.fill("secret", `"whsec_2"`)
	b.run(chromedp.Click(chromedp.CSS(".steps [name=as_typed]")))
	b.press("Store the key")
	b.seesKeyNotice("warn", "wrapped in quotes", "Added v2")
	b.sees("in 10m")

	b.press("Store another")
	b.fill("secret", "whsec_3")
	b.fill("grace", "14d")
	b.press("Store the key")
	b.seesKeyNotice("good", "Key v1 ends at", "instead of")
	b.until("[...document.querySelectorAll('[data-label=Ends]')].map(e => e.innerText).join() === 'in 14d,in 14d,never'")

	// Retiring the newest key says what is left, and offers the cure.
	b.press("Retire the newest key")
	b.run(chromedp.Click(chromedp.CSS("[name=sure]")))
	b.press("Retire v3")
	b.seesKeyNotice("warn", "has no valid key after")
	b.sees("No key is valid after key v1")

	b.press("Undo the rotation")
	b.press("Go back to v1")
	b.seesKeyNotice("good", "The rotation is undone", "Key v1 has no end")
	b.until("!document.querySelector('[action^=\"/keys/extend\"]')")
	s.Post(order(2)).Want(t, http.StatusOK, "ok")

	// The steps and the table change together.
	s.Run(0, "whsec_4", "keys rotate --source stripe")
	b.open("/keys/rotation?source=stripe")
	b.hurry()
	b.sees("not yet")
	s.PostAs(site.Sign("whsec_4", 0, order(3)), order(3)).Want(t, http.StatusOK, "ok")
	b.until("document.querySelector('table .tag.good + .dim')")
	b.holds("!document.body.innerText.includes('not yet')")

	// A colleague is faster.
	b.do("window.form = " + control("Retire v1") + ".form.cloneNode(true)")
	s.Run(0, "", "keys retire --source stripe --id v1")
	b.do("document.body.append(form); form.submit()")
	b.seesKeyNotice("bad", "Nothing was changed")
}

func TestAuditIsFiltered(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Configure(nil, "")
	s.Start("serve")
	s.Run(0, "", "sources pause --source stripe --reason #38378")
	s.Configure(nil, namedTokens)
	s.Await("token support", "audit list --action tokens")
	b := newBrowser(t, s)
	shows := func(actions string) {
		t.Helper()
		b.until(fmt.Sprintf("[...document.querySelectorAll('#rows .lead')].map(e => e.innerText).join() === %q", actions))
	}
	b.open("/audit")
	b.signIn(onCallToken)
	shows("console.sign_in,tokens.file_add,tokens.file_add,sources.pause")

	b.press("tokens.file_add")
	shows("tokens.file_add,tokens.file_add")
	b.holds("document.querySelector('[name=action]').value === 'tokens.file_add'")
	b.fill("actor", "on-call")
	b.submit()
	b.sees("No change matches")

	b.open("/audit?source=stripe&q=%2338378")
	shows("sources.pause")
	b.fill("since", "soon")
	b.submit()
	b.until("document.querySelector('[name=since][aria-invalid]').value === 'soon'")
	b.holds("!document.body.innerText.includes('No change matches')")
}
