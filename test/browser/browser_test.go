package browser_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/checkout"
	"github.com/postern/postern/test/internal/site"
)

func TestMain(m *testing.M) { checkout.Main(m, "cmd/postern") }

// A browser is Chromium on a site's console. It fails the test if a page throws,
// opens a dialog, breaks its content security policy or asks another address.
type browser struct {
	t      *testing.T
	tab    context.Context // That is how chromedp names one.
	origin string
}

func newBrowser(t *testing.T, s *site.Site, more ...chromedp.ExecAllocatorOption) *browser {
	return newBrowserWith(t, s, "http://"+s.Admin, more...)
}

// newBrowserWith lets the browser ask one other origin.
func newBrowserWith(t *testing.T, s *site.Site, other string, more ...chromedp.ExecAllocatorOption) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Getuid() == 0), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopLimit := context.WithTimeout(context.Background(), 8*time.Minute) // It only ends a hung test.
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, append(options, more...)...)
	ctx, _ = chromedp.NewContext(ctx)
	b := &browser{t: t, origin: "http://" + s.Admin, tab: ctx}

	var mu sync.Mutex
	var faults []string
	err := chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
		case *page.EventJavascriptDialogOpening:
			faults = append(faults, "a dialog opened: "+e.Message)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			url := e.Request.URL
			if strings.HasPrefix(url, "http") && !strings.HasPrefix(url, b.origin+"/") && !strings.HasPrefix(url, other+"/") {
				faults = append(faults, "it asked for "+url)
			}
		}
	})
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // It is killed next.
		stopProcess()
		stopLimit()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	testenv.Check(t, err)
	return b
}

func (b *browser) run(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testenv.Check(b.t, chromedp.Do(b.tab, action))
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.run(chromedp.Navigate(b.origin + path))
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	return testenv.Must(chromedp.Run(b.tab, chromedp.Evaluate[T](script)))(b.t)
}

// until waits for a script to be true. One that fails is between two pages.
func (b *browser) until(script string) {
	b.t.Helper()
	met := false
	defer func() {
		if !met {
			b.t.Log(evaluate[string](b, "location.href + '\\n' + document.body.innerText"))
		}
	}()
	testenv.Eventually(b.t, script, func() bool {
		met, _ = chromedp.Run(b.tab, chromedp.Evaluate[bool]("document.readyState === 'complete' && Boolean("+script+")"))
		return met
	})
}

// sees waits until the page shows each text.
func (b *browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

// control is a script for the first visible link, button or summary that starts with a text.
func control(text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll('a, button, summary')].find(e => e.checkVisibility() && `+
		`e.innerText.startsWith(%q))`, text)
}

// press works a control from the keyboard, and waits for the page that it leads to.
func (b *browser) press(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("(%s.focus(), document.activeElement === %[1]s)", control(text)))
	if evaluate[string](b, "document.activeElement.tagName") == "SUMMARY" {
		b.run(chromedp.KeyEvent("\r"))
		return
	}
	b.submit()
}

// submit presses Enter, and waits for the next page.
func (b *browser) submit() {
	b.t.Helper()
	evaluate[bool](b, "window.left = true")
	b.run(chromedp.KeyEvent("\r"))
	b.until("!window.left")
}

func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("(e => (e.focus(), e.select(), document.activeElement === "+
		"e))([...document.getElementsByName(%q)].find(e => e.checkVisibility()))", name))
	b.run(chromedp.KeyEvent(text))
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.sees("Admin token")
	b.fill("token", token)
	b.submit()
}
