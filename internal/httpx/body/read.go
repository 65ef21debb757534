package body

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"
)

var (
	// ErrTooLarge means that the body, or what it inflates to, is over the limit.
	ErrTooLarge = errors.New("the body is too large")
	// ErrEncoding means that the body is encoded, and not with gzip.
	ErrEncoding = errors.New("the content encoding is not gzip")
	// ErrCorrupt means that the body claims to be gzip and is not.
	ErrCorrupt = errors.New("the body is not valid gzip")
	// errStalled means that the sender stopped before the end.
	errStalled = errors.New("the body did not arrive in time")
	// ErrConsumed means that other code in this process read the body first.
	ErrConsumed = errors.New("the request's body was already read, probably by a middleware; " +
		"mount this handler before it, or have it restore the body")
)

// Read returns a request's whole body as sent, never a part of it.
func (h *Hold) Read(r *http.Request, limit int) ([]byte, error) {
	if r.ContentLength > int64(limit) {
		return nil, ErrTooLarge
	}
	if r.Body == nil {
		return nil, nil
	}
	data, err := h.readAll(r.Body, int(r.ContentLength), limit)
	cut := h.finish()
	switch {
	case err != nil && cut:
		return nil, ErrBusy
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errStalled
	case errors.Is(err, http.ErrBodyReadAfterClose), err == nil && len(data) == 0 && r.ContentLength > 0,
		// A chunked body has no length. If it was read as a form, only PostForm shows that.
		err == nil && len(data) == 0 && len(r.PostForm) > 0:
		return nil, ErrConsumed
	}
	return data, err
}

// Inflate undoes a request's content encoding. If there was one, compressed is the body as sent.
//
// Content-Encoding is not signed, and is often wrong: a sender puts its charset there, or a proxy inflates the body and
// leaves the header. So a body that is text counts as not encoded, and its signature decides.
func (h *Hold) Inflate(header http.Header, sent []byte, limit int) (body, compressed []byte, err error) {
	switch codings := contentCodings(header); {
	case len(codings) == 0, utf8.Valid(sent):
		return sent, nil, nil
	case len(codings) > 1, codings[0] != "gzip" && codings[0] != "x-gzip":
		return nil, nil, ErrEncoding
	}
	defer h.finish()
	inflater, err := gzip.NewReader(bytes.NewReader(sent))
	if err == nil {
		body, err = h.readAll(inflater, -1, limit)
	}
	if err != nil && !errors.Is(err, ErrTooLarge) && !errors.Is(err, ErrBusy) {
		err = ErrCorrupt
	}
	return body, sent, err
}

// contentCodings returns the words of Content-Encoding that name a real coding.
func contentCodings(header http.Header) []string {
	var codings []string
	for _, line := range header["Content-Encoding"] {
		for word := range strings.SplitSeq(strings.ToLower(line), ",") {
			switch word := strings.TrimSpace(word); word {
			case "gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress",
				"dcb", "dcz", "aes128gcm", "exi", "pack200-gzip":
				codings = append(codings, word)
			}
		}
	}
	return codings
}

// readAll takes memory only as bytes arrive, whatever length was announced.
func (h *Hold) readAll(r io.Reader, announced, limit int) ([]byte, error) {
	// One spare byte shows whether the body goes on.
	most := limit + 1
	if announced > 0 {
		most = announced + 1
	}
	data := make([]byte, 0, min(most, freeBytes))
	for {
		if len(data) == cap(data) {
			if len(data) == most {
				most = limit + 1 // A middleware has replaced the body with a longer one.
			}
			size := min(most, 4*len(data))
			if err := h.grow(size - len(data)); err != nil {
				return nil, err
			}
			data = append(make([]byte, 0, size), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case len(data) > limit:
			return nil, ErrTooLarge
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return nil, fmt.Errorf("read the body: %w", err)
		}
	}
}
