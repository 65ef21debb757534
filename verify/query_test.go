package verify_test

import (
	"crypto/md5" //nolint:gosec // Robokassa's choice.
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/verify"
)

func TestMiddlewareGivesTheQueryOfAGetAsItsBody(t *testing.T) {
	v := testenv.Must(verify.New(verify.Config{Provider: "robokassa", Keys: keys("k")}))(t)
	query := fmt.Sprintf("OutSum=1&InvId=7&SignatureValue=%X", md5.Sum([]byte("1:7:k"))) //nolint:gosec // As above.
	handler := v.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body := testenv.Must(io.ReadAll(r.Body))(t); string(body) != query {
			t.Errorf("the handler got the body %q", body)
		}
		event, _ := verify.FromContext(r.Context())
		_, _ = io.WriteString(w, event.Answer)
	}))
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?"+query, strings.NewReader("OutSum=9")))
	if answer.Body.String() != "OK7" {
		t.Errorf("got %d %s", answer.Code, answer.Body)
	}
}
