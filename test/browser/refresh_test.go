package browser_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// hurry makes the page's clock run 20 times as fast, except while it fetches, so that a test need not wait for a
// refresh. It also counts the refreshes, and lets a test replace the answers through window.answer.
func (b *browser) hurry() {
	b.t.Helper()
	evaluate[bool](b, `(() => {
		const now = Date.now, realFetch = fetch;
		let skipped = 0, fetching = 0;
		Date.now = () => now() + skipped;
		window.skip = ms => skipped += ms;
		window.refreshes = 0;
		setInterval(() => fetching || skip(950), 50);
		window.fetch = async (url, options) => {
			fetching++;
			try {
				const response = await realFetch(url, options);
				await response.clone().text();
				refreshes += 'Postern-Refresh' in options.headers;
				return window.answer ? await answer(response, options.headers) : response;
			} finally {
				setTimeout(() => fetching--);
			}
		};
		return true;
	})()`)
}

// awaitRefresh waits until an answer that was asked for after this call has been dealt with.
func (b *browser) awaitRefresh() {
	b.t.Helper()
	b.until(fmt.Sprint("refreshes >= ", evaluate[int](b, "refreshes")+3))
}

func (b *browser) do(script string) {
	b.t.Helper()
	evaluate[bool](b, "(() => {"+script+"; return true})()")
}

func (b *browser) holds(script string) {
	b.t.Helper()
	if !evaluate[bool](b, "Boolean("+script+")") {
		b.t.Fatalf("%s is false on this page:\n%s", script, evaluate[string](b, "document.body.innerText"))
	}
}

// pointAt moves the mouse to the middle of an element.
func (b *browser) pointAt(element string) {
	b.t.Helper()
	at := evaluate[[]float64](b, "(r => [r.x + r.width/2, r.y + r.height/2])("+element+".getBoundingClientRect())")
	b.run(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
}

func TestAPageIsCurrentOrSaysThatItIsOld(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Configure(apptest.New(t, nil), namedTokens)
	s.Start("serve")
	b := newBrowser(t, s)
	const backlog = `document.querySelector('[data-label=Backlog]').innerText`

	// The heading changes with the rest.
	s.Run(0, "", "sources pause stripe")
	s.Post(order(1)).Want(t, http.StatusOK, "ok")
	b.open("/events/evt_1")
	b.signIn(onCallToken)
	b.hurry()
	b.holds(`document.querySelector('h1').innerText.includes('pending')`)
	b.press("Stop trying")
	s.Run(0, "", "sources resume stripe")
	b.sees("a form is in use") // The unfolded form would go away.
	b.press("Stop trying")
	b.sees("Delivered on attempt 1")
	b.holds(`document.querySelector('h1').innerText.includes('delivered')`)

	// A refresh keeps the notice, the focus, what is unfolded and the text in the search box.
	b.open("/sources")
	b.press("Hold its deliveries")
	b.do(`document.querySelector('form[action$="/stripe/pause"] button').focus()`)
	b.submit()
	b.hurry()
	notice := evaluate[string](b, `document.querySelector('main > .notice').innerText`)
	b.fill("q", "half an id")
	b.press("Hold its deliveries")
	s.Post(order(2)).Want(t, http.StatusOK, "ok")
	b.until(backlog + ` === '1'`)
	b.sees(notice)
	b.holds(`document.activeElement.matches('details[open] > summary') && document.getElementById('find').value === 'half an id'`)

	// A form in use and selected text each stop the refresh, and the page says so.
	b.fill("reason", "a")
	b.do(`document.activeElement.blur()`)
	b.sees("This page is from", "a form is in use")
	s.Post(order(3)).Want(t, http.StatusOK, "ok")
	b.do(`getSelection().selectAllChildren(document.querySelector('h1')); document.querySelectorAll('main form').forEach(f => f.reset())`)
	b.sees("text is selected")
	b.holds(backlog + ` === '1'`)
	b.do(`getSelection().empty()`)
	b.until(backlog + ` === '2' && document.getElementById('age').hidden`)

	// Release would take the place of Resume, under the pointer. The badge follows once the pointer has left.
	b.pointAt(control("Resume"))
	b.do(`window.answer = () => Promise.reject()`)
	b.sees("The gateway does not answer")
	s.Run(0, "", "sources resume stripe")
	s.Run(0, "", "sources quarantine stripe")
	b.do(`window.answer = null`)
	b.sees("the button under the pointer would change")
	b.holds(control("Resume") + ` && !` + control("Release"))
	b.pointAt(`document.querySelector('h1')`)
	b.until(control("Release") + ` && document.querySelector('nav [href="/alerts"] .count')`)
	s.Run(0, "", "sources release stripe")

	// A row that has the focus and the pointer, as after a Ctrl-click, does not stop the live tail.
	b.open("/events?live=1&q=A-10")
	b.hurry()
	b.do(`window.clicked = document.querySelector('#rows a'); clicked.focus()`)
	b.pointAt("clicked")
	s.Post(order(4)).Want(t, http.StatusOK, "ok")
	b.sees("evt_4")
	b.holds(`document.activeElement === clicked`)

	// On a large store, the first answer of a search has only the newest rows, and the rest takes long.
	b.do(`window.answer = async (response, headers) => {
		if (headers['Postern-Continues']) skip(5000);
		if (!headers['Postern-Refresh']) return response;
		const page = new DOMParser().parseFromString(await response.text(), 'text/html');
		page.querySelectorAll('#rows tr').forEach(row => row.textContent.includes('evt_5') || row.remove());
		page.getElementById('more').innerHTML = '<a data-continue href="/events?q=A-10&cursor=5"></a>';
		return Object.assign(response, {text: () => page.documentElement.outerHTML});
	};
	window.fewest = 4;
	const count = () => fewest = Math.min(fewest, document.querySelectorAll('#rows tr').length);
	new MutationObserver(count).observe(document.body, {childList: true, subtree: true})`)
	b.awaitRefresh()
	s.Post(order(5)).Want(t, http.StatusOK, "ok")
	b.sees("evt_5", "The older rows are from")
	b.holds(`fewest === 4 && document.querySelectorAll('#rows tr').length === 5`)

	// Each failure has its reason, and signing in again leads back.
	b.do(`window.answer = () => Promise.reject(); Object.defineProperty(navigator, 'onLine', {value: false})`)
	b.sees("You are offline")
	b.do(`window.answer = null; fetch('/sign-out', {method: 'POST', headers: {}})`)
	b.sees("You are signed out")
	b.press("Sign in again")
	b.signIn(onCallToken)
	b.holds(`location.search === '?live=1&q=A-10'`)

	// A count that is to be confirmed stays as it is, and says how old it is.
	b.open("/events/redeliver")
	b.hurry()
	b.sees("5 events match")
	b.do(`skip(60_000)`)
	b.sees("It does not refresh by itself")
	b.holds(`refreshes === 0`)
}
