package console

import (
	"path"
	"time"
)

// isRefresh reports whether the page's script is asking for a newer copy of a page that is already shown.
func (req *request) isRefresh() bool { return req.r.Header.Get("Postern-Refresh") != "" }

// Made returns the time of the page's data.
func (frame[T]) Made() string { return utc(time.Now()) + " UTC" }

// Pace returns the time between two refreshes of the page. It is 0 for a page that does not refresh.
func (f frame[T]) Pace() time.Duration {
	query := f.Here.Query()
	isProblem, isSupportHome := f.Section == "", f.Caller.Support && f.Here.Path == "/"
	if isProblem || isSupportHome || query.Get("cursor") != "" || query.Has("examine") {
		return 0
	}
	switch f.Here.Path {
	case "/events":
		if query.Get("live") != "" {
			return 1500 * time.Millisecond
		}
		return 0
	case "/events/redeliver", "/rejections/recover":
		return 0 // The count that someone confirms must be the one that they have read.
	case "/rejections":
		if query.Has("examine") {
			return 0 // A long examination is made only when someone asks for it.
		}
		return 5 * time.Second
	case "/", "/sources", "/keys", "/keys/rotation", "/alerts", "/review":
		return 5 * time.Second
	case "/orders":
		return 2 * time.Second
	}
	switch path.Dir(f.Here.EscapedPath()) {
	case "/events", "/payments", "/orders", "/alerts":
		return 2 * time.Second
	}
	return 0
}
