package console

import (
	"net/http"
	"net/url"
	"slices"
)

// The admin API decides what the role support sees. This file only keeps it away from pages that would fail.

// supportPages returns the patterns of the pages that support can open.
func supportPages() []string {
	return []string{
		"GET /{$}", "GET /search", "GET /events", "GET /events/{id}", "GET /payments", "GET /payments/{ref}", "GET /review",
		"GET /orders", "GET /orders/{id}", "GET /sources",
	}
}

// Sections returns the sections of the navigation, after the first.
func (f frame[T]) Sections() []string {
	if f.Caller.Support {
		return []string{"events", "payments", "review", "sources"}
	}
	return []string{"events", "payments", "review", "rejections", "sources", "keys", "alerts", "audit"}
}

// guardForSupport serves a page to the other roles as it is.
func guardForSupport(pattern string, serve handler) handler {
	start := page("start", "Find an order", func(*request) (struct{}, error) { return struct{}{}, nil })
	return func(req *request) error {
		if !req.caller.Support {
			return serve(req)
		}
		switch text := req.params("q").Get("q"); {
		case !slices.Contains(supportPages(), pattern):
			return problem(http.StatusForbidden, "the role support can only read orders, payments and deliveries")
		case pattern == "GET /{$}":
			return start(req)
		case pattern == "GET /events" && text != "": // A colleague may have sent the link.
			goTo(req.w, withParams("/search", new(url.URL), "q", text))
			return nil
		}
		return serve(req)
	}
}
