// Package capture reads an HTTP request as saved from a proxy, a tunnel or a log, which often changes its format.
package capture

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// curlProgress matches lines that curl -v adds. curl also adds lines that start with "* ".
var curlProgress = regexp.MustCompile(`^[{}] \[\d+ bytes data\]$`)

var requestLine = regexp.MustCompile(`^([A-Z]+) +((?:/|https?://)\S*)(?: +HTTP/[\d.]+)?$`)

// Parse reads an optional request line, the headers, a blank line and the body. Lines may end in LF or CRLF. If
// separateBody is not nil, it is used unchanged as the body.
func Parse(saved, separateBody []byte) (*http.Request, error) {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), saved) // It replaces bad text and cannot fail.
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: "/"}, Header: http.Header{}}
	body, err := readHead(r, text)
	if err != nil {
		return nil, err
	}
	if len(r.Header) == 0 && r.Method != http.MethodGet {
		return nil, errors.New("it has no headers; save the request line, the headers, a blank line and the body")
	}
	if separateBody != nil {
		body = separateBody
	} else {
		body = unframe(r.Header, body)
	}
	if !bytes.HasPrefix(body, []byte("\x1f\x8b")) && strings.EqualFold(r.Header.Get("Content-Encoding"), "gzip") {
		r.Header.Del("Content-Encoding") // The capturing tool has inflated it.
	}
	r.Host = cmp.Or(r.URL.Host, r.Header.Get("Host"))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return r, nil
}

// readHead reads the request line and the headers into r, and returns the text after the blank line.
func readHead(r *http.Request, text []byte) (rest []byte, err error) {
	var started bool
	var lastName string
	for number := 1; len(text) > 0; number++ {
		var raw []byte
		raw, text, _ = bytes.Cut(text, []byte("\n"))
		// curl -v puts "> " before each line.
		line := strings.TrimSpace(strings.TrimPrefix(string(raw), ">"))
		name, value, isHeader := strings.Cut(line, ":")
		isHeader = isHeader && httpguts.ValidHeaderFieldName(name)
		switch start := requestLine.FindStringSubmatch(line); {
		case line == "" && started:
			return text, nil
		case line == "", bytes.HasPrefix(raw, []byte("* ")), !started && curlProgress.MatchString(line):
			continue
		case start != nil && !started:
			r.URL, err = url.ParseRequestURI(start[2])
			if err != nil {
				return nil, fmt.Errorf("line %d: the request's target is not a valid URL", number)
			}
			r.Method, r.RequestURI = start[1], start[2]
		case isHeader:
			lastName = http.CanonicalHeaderKey(name)
			r.Header.Add(lastName, strings.TrimSpace(value))
		case line[0] == ':':
			readPseudoHeader(r, line)
		case lastName != "" && (raw[0] == ' ' || raw[0] == '\t'):
			lines := r.Header[lastName]
			lines[len(lines)-1] += " " + line
		case !started && (line[0] == '{' || line[0] == '['):
			return nil, errors.New("this is a body alone; " +
				"give the whole request, or the headers with the body as --body")
		default:
			return nil, fmt.Errorf(`line %d is not a "Name: value" header; a blank line must come before the body`,
				number)
		}
		started = true
	}
	return nil, nil
}

// readPseudoHeader reads a line such as ":method: POST", which replaces the request line in HTTP/2.
func readPseudoHeader(r *http.Request, line string) {
	name, value, _ := strings.Cut(line[1:], ":")
	value = strings.TrimSpace(value)
	switch name {
	case "method":
		r.Method = value
	case "authority":
		r.Header.Set("Host", value)
	case "path":
		if target, err := url.ParseRequestURI(value); err == nil {
			r.URL, r.RequestURI = target, value
		}
	}
}

// unframe applies Transfer-Encoding and Content-Length only if they fit the body. Content-Length may cut off only line
// endings, which an editor may have added. If it would cut off more, it is out of date.
func unframe(header http.Header, body []byte) []byte {
	if strings.EqualFold(header.Get("Transfer-Encoding"), "chunked") {
		for _, chunks := range [][]byte{body, bytes.ReplaceAll(body, []byte("\n"), []byte("\r\n"))} {
			if joined, err := io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(chunks))); err == nil {
				return joined
			}
		}
	}
	length, err := strconv.Atoi(header.Get("Content-Length"))
	if err == nil && length >= 0 && length < len(body) && len(bytes.Trim(body[length:], "\r\n")) == 0 {
		return body[:length]
	}
	return body
}
