package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

func applySerialize(body []byte, field string) (Result, error) {
	form, contentType, err := parseForm(body)
	if err != nil {
		return Result{}, err
	}
	signature := form.Get(field)
	form.Del(field)

	// Decode only what PHP's htmlspecialchars writes. Unlike PHP, html.UnescapeString also decodes "&copy" in a URL.
	entities := strings.NewReplacer("&quot;", `"`, "&amp;", "&", "&lt;", "<", "&gt;", ">", "&#039;", "'", "&#39;", "'")
	if form.Has("tx_urls") {
		form.Set("tx_urls", entities.Replace(form.Get("tx_urls")))
	}
	text := fmt.Appendf(nil, "a:%d:{", len(form))
	for _, name := range slices.Sorted(maps.Keys(form)) {
		value := form.Get(name)
		text = fmt.Appendf(text, `s:%d:"%s";s:%d:"%s";`, len(name), name, len(value), value)
	}
	return Result{
		Items:       []Item{{Forms: [][]byte{append(text, '}')}, Signature: signature}},
		Fields:      []byte(form.Encode()),
		ContentType: contentType,
	}, nil
}

func embedForm(body []byte, field string, signatures []string) ([]byte, error) {
	form, _, err := parseForm(body)
	if err != nil {
		return nil, err
	}
	// The signature goes first, so that a field named "--…" cannot make the result look like multipart.
	form.Del(field)
	return []byte(url.Values{field: signatures}.Encode() + "&" + form.Encode()), nil
}

func parseForm(body []byte) (form url.Values, contentType string, err error) {
	if bytes.HasPrefix(body, []byte("--")) {
		form, contentType, err = parseMultipart(string(body))
	} else {
		form, err = url.ParseQuery(string(body))
		contentType = Form
		if err != nil {
			err = errors.New("the body is not a valid form") // The parser's message would quote the body.
		}
	}
	for _, values := range form {
		if len(values) > 1 {
			return nil, "", errors.New("the form repeats a field, " +
				"so the app might read another value than the one signed")
		}
	}
	return form, contentType, err
}

var (
	boundaryLine = regexp.MustCompile(`^--([0-9A-Za-z_.+-]{1,70})\r\n`)
	plainPart    = regexp.MustCompile(`(?s)^\r\n(?i:Content-Disposition): form-data; name="([\w\[\]-]+)"` +
		`(?:\r\n(?i:Content-Length): \d+)?\r\n\r\n(.*)\r\n$`)
)

// parseMultipart accepts only plain fields. mime/multipart would skip preambles, epilogues and extra headers. Those are
// not signed, and another parser might read them.
func parseMultipart(body string) (url.Values, string, error) {
	malformed := errors.New("the body is not a plain multipart form")
	boundary := boundaryLine.FindStringSubmatch(body)
	if boundary == nil {
		return nil, "", malformed
	}
	parts := strings.SplitN(body, "--"+boundary[1], maxValues)
	if end := parts[len(parts)-1]; end != "--\r\n" && end != "--" {
		return nil, "", malformed
	}
	form := url.Values{}
	for _, part := range parts[1 : len(parts)-1] {
		field := plainPart.FindStringSubmatch(part)
		if field == nil {
			return nil, "", malformed
		}
		form.Add(field[1], field[2])
	}
	return form, mime.FormatMediaType(Multipart, map[string]string{"boundary": boundary[1]}), nil
}
