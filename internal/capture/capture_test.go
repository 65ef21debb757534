package capture_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/internal/capture"
	"github.com/postern/postern/internal/testenv"
)

const (
	head = "POST /hooks/a?b=1 HTTP/1.1\nHost: pay.example\nX-Sig: t=1, v=2\n"
	body = "{\n\n}"
)

func captures() map[string]string {
	crlf := strings.ReplaceAll(head, "\n", "\r\n")
	return map[string]string{
		"LF":                  head + "\n" + body,
		"CRLF":                crlf + "Content-Length: 4\r\n\r\n" + body,
		"BOM and blank lines": "\uFEFF\n\n" + head + "\n" + body,
		"editor's newline":    head + "Content-Length: 4\n\n" + body + "\r\n",
		"length too short":    head + "Content-Length: 1\n\n" + body,
		"length too long":     head + "Content-Length: 400\n\n" + body,
		"chunked":             crlf + "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n3\r\n\n\n}\r\n0\r\n\r\n",
		"already unchunked":   head + "Transfer-Encoding: chunked\n\n" + body,
		"already inflated":    head + "Content-Encoding: gzip\n\n" + body,
		"curl -v": "*   Trying 127.0.0.1...\n} [5 bytes data]\n> " +
			strings.ReplaceAll(head, "\n", "\n> ") + "\n" + body,
		"folded header": strings.Replace(head, ", ", ",\n\t", 1) + "\n" + body,
		"absolute URL":  "POST https://pay.example/hooks/a?b=1\nx-sig:t=1, v=2\n\n" + body,
		"HTTP/2":        ":method: POST\n:path: /hooks/a?b=1\n:authority: pay.example\nx-sig: t=1, v=2\n\n" + body,
	}
}

func TestCaptures(t *testing.T) {
	for name, text := range captures() {
		r, err := capture.Parse([]byte(text), nil)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		read := string(testenv.Must(io.ReadAll(r.Body))(t))
		got := strings.Join([]string{
			r.Method, r.Host, r.URL.RequestURI(), r.Header.Get("X-Sig"), r.Header.Get("Content-Encoding"), read,
		}, "|")
		if want := "POST|pay.example|/hooks/a?b=1|t=1, v=2||" + body; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"": "no headers", `{"a": 1}`: "a body alone", head + body: "line 4 is not",
	} {
		if _, err := capture.Parse([]byte(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// Parse never panics, and reads back any body that net/http writes.
func FuzzParse(f *testing.F) {
	for _, text := range captures() {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if r, err := capture.Parse(text, nil); err == nil && (r.URL == nil || len(r.Header) == 0) {
			t.Fatalf("got %+v", r)
		}
		for _, sent := range []io.Reader{bytes.NewReader(text), io.MultiReader(bytes.NewReader(text))} {
			var wire bytes.Buffer
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://pay.example/", sent)
			testenv.Check(t, err)
			testenv.Check(t, request.Write(&wire))
			parsed := testenv.Must(capture.Parse(wire.Bytes(), nil))(t)
			if got := testenv.Must(io.ReadAll(parsed.Body))(t); !bytes.Equal(got, text) {
				t.Fatalf("sent %q, read %q", text, got)
			}
		}
	})
}
