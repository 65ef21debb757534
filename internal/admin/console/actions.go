package console

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/postern/postern/internal/admin/access"
)

// Submissions records the forms that have been sent. It is shared by all nodes.
type Submissions interface {
	// ClaimSubmission reports whether this is the first call with that digest.
	ClaimSubmission(ctx context.Context, digest []byte, life time.Duration) (first bool, err error)
	FinishSubmission(ctx context.Context, digest []byte, result string) error
	// SubmissionResult returns "" until FinishSubmission has been called.
	SubmissionResult(ctx context.Context, digest []byte) (string, error)
}

// A warning is the result of an action that has not failed, but has not simply succeeded either.
type warning string

func (w warning) Error() string { return string(w) }

// longestAction ends an action whose store has stopped answering.
const longestAction = time.Hour

// action makes a handler that carries out a form once, and then redirects. The form's field "back" names its own page.
// An optional field "then" names the page to show after a success.
func action(act func(*request) (done string, err error)) handler {
	return func(req *request) error {
		// A browser drops its first request on a double click. That must not stop the action halfway.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(req.r.Context()), longestAction)
		defer cancel()
		if err := req.r.ParseForm(); err != nil {
			return unreadableForm(err)
		}
		lasting := *req
		lasting.r = req.r.WithContext(ctx)
		result := req.once(ctx, func() notice {
			done, err := act(&lasting)
			return noticeOf(done, err)
		})
		next := req.r.PostFormValue("back")
		if result.Tone == toneBad {
			result.Form = sentForm(req.r)
		} else if then := req.r.PostFormValue("then"); then != "" {
			next = then
		}
		setNotice(req.w, req.r, result, time.Minute)
		renewDeadline(req.w)
		goTo(req.w, next)
		return nil
	}
}

// once calls run, unless the same form has been sent before. It then returns the result of that first time.
func (req *request) once(ctx context.Context, run func() notice) notice {
	if req.r.PostFormValue("once") == "" || !req.caller.Operator {
		return run()
	}
	// The form may hold a secret. The session is not in the store, so the digest cannot be used to guess that secret.
	mac := hmac.New(sha256.New, []byte(readCookie(req.r, sessionCookie)))
	mac.Write([]byte(req.r.URL.RequestURI() + "\n" + req.r.PostForm.Encode()))
	digest := mac.Sum(nil)

	first, err := req.submissions.ClaimSubmission(ctx, digest, access.SessionLife)
	if err != nil {
		return notice{Tone: toneBad, Text: sentence("nothing was changed, because the store failed: " + err.Error())}
	}
	if !first {
		return req.awaitResult(digest)
	}
	result := run()
	stored, _ := json.Marshal(submission{result, time.Now()}) //nolint:errchkjson // Strings and the present time encode.
	// If this fails, a repeat says that it does not know the result. It is still not carried out.
	_ = req.submissions.FinishSubmission(ctx, digest, string(stored))
	return result
}

// A submission is the stored result of a form.
type submission struct {
	Notice notice    `json:"notice"`
	At     time.Time `json:"at"`
}

// awaitResult waits for the request that is carrying out the same form, perhaps on another node.
func (req *request) awaitResult(digest []byte) notice {
	// Proxies commonly wait a minute for an answer.
	ctx, cancel := context.WithTimeout(req.r.Context(), 45*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		stored, err := req.submissions.SubmissionResult(ctx, digest)
		var first submission
		if err != nil || json.Unmarshal([]byte(stored), &first) != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		// A repeat that comes later than a double click gets a warning, because the operator may believe that it was
		// carried out.
		if time.Since(first.At) > 10*time.Second && first.Notice.Tone != toneBad {
			const repeat = "Nothing was changed now, because this form had already been sent. The result, "
			return notice{Tone: toneWarn, Text: repeat + ago(first.At) + ", was: " + first.Notice.Text}
		}
		return first.Notice
	}
	return notice{Tone: toneWarn, Text: "This form had already been sent, and its result is not known yet. " +
		"It was not carried out again. Audit shows what has been changed."}
}

func unreadableForm(err error) error {
	if errors.As(err, new(*http.MaxBytesError)) {
		return problem(http.StatusRequestEntityTooLarge, "the form is too large, so nothing was changed")
	}
	return problem(http.StatusBadRequest, "the form cannot be read, so nothing was changed")
}

// renewDeadline allows a minute for the answer, because an action or a count may have taken long.
func renewDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
}
