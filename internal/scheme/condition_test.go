package scheme_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

// FuzzConditions compares where, test_notice and the payment block's conditions with what regexp and math/big say. The
// body has the list a, which holds x and y, and the field b, which holds y.
func FuzzConditions(f *testing.F) {
	for i, line := range []string{"a[] = new|pend*", "no b", "a[] >= b and b != 0", "a[b=1].c", "c.{b} < -1e3", "fixed:1 > b", "= ="} {
		f.Add(line, "pend*", "Pending", "new", uint8(i))
		f.Add(line, "-1.50", "9007199254740993", "-15e-1", uint8(i+8))
		f.Add(line, "*é*", "", "É", uint8(i))
	}
	plainWord := regexp.MustCompile(`^\*?[\pL\d_.-]+\*?$`)
	f.Fuzz(func(t *testing.T, line, word, x, y string, choice uint8) {
		if !utf8.ValidString(word) || !utf8.ValidString(x) || !utf8.ValidString(y) || len(x+y+word) > payment.MaxText {
			t.Skip("JSON cannot hold this text, or a report would shorten it")
		}
		if strings.ContainsAny(x+y, "[{") {
			t.Skip("this may be JSON inside a string")
		}
		encode := func(text string) string {
			if _, isNumber := signedNumber(text); isNumber && choice&8 != 0 && json.Valid([]byte(text)) {
				return text
			}
			return string(testenv.Must(json.Marshal(text))(t))
		}
		body := fmt.Sprintf(`{"id":1,"a":[%s,%s],"b":%[2]s}`, encode(x), encode(y))
		either := func(test func(string) bool) bool { return x != "" && test(x) || y != "" && test(y) }

		if word != "" {
			m := filterOf(t, "stripe", "a[]", word).Check([]byte(body), false)
			if want := either(patternOf(word).MatchString); (m == nil) != want {
				t.Errorf("where %q on %s: got %+v, want %v", word, body, m, want)
			}
		}
		if plainWord.MatchString(word) {
			pattern := patternOf(strings.ToLower(word))
			want := either(func(text string) bool { return pattern.MatchString(strings.ToLower(text)) })
			checkConditions(t, body, map[string]bool{"a[] = " + word: want, "a[] != " + word: !want, "b": y != "", "no b": y == ""})
			if got := isTestNotice(t, "b = "+word, body); got != strings.EqualFold(y, word) {
				t.Errorf("test_notice %q on %s: got %v", word, body, got)
			}
		}

		operator := []string{"<", "<=", ">", ">="}[choice%4]
		compares := func(left, right string) bool {
			l, leftOK := signedNumber(left)
			r, rightOK := signedNumber(right)
			return leftOK && rightOK && slices.Contains([][]int{{-1}, {-1, 0}, {1}, {1, 0}}[choice%4], l.Cmp(r))
		}
		want := map[string]bool{"a[] " + operator + " b": compares(x, y) || compares(y, y)}
		if _, isNumber := signedNumber(word); isNumber {
			want["a[] "+operator+" "+word] = compares(x, word) || compares(y, word)
			want["b "+operator+word+" and a[]"] = compares(y, word)
		}
		// Whatever a line means, "and" must add to it. A line that is refused has an error, and no meaning.
		if s, err := schemeWithFlags([]string{line}); err == nil && line == strings.TrimSpace(line) && !strings.HasSuffix(line, " and") {
			holds := len(onlyReport(t, s, body).Flags) == 1
			want[line+" and id"], want["no id and "+line] = holds, false
		}
		checkConditions(t, body, want)
	})
}

func patternOf(word string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(word), `\*`, ".*") + `$`)
}

// signedNumber leaves it to ParseDecimal to say what is a number, which FuzzAmounts checks.
func signedNumber(text string) (*big.Rat, bool) {
	if _, err := payment.ParseDecimal(strings.TrimPrefix(text, "-")); err != nil {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// schemeWithFlags returns a scheme that sets each of payment.Flags under one of up to five conditions.
func schemeWithFlags(conditions []string) (*scheme.Scheme, error) {
	var text strings.Builder
	text.WriteString(plainSignature + "\npayment:\n  id: id\n  outcome: {field: status, paid: [done]}\n  flags:\n")
	for i, condition := range conditions {
		fmt.Fprintf(&text, "    %s: %s\n", payment.Flags()[i], strconv.QuoteToASCII(condition))
	}
	return scheme.Parse("scheme", []byte(text.String()))
}

func checkConditions(t *testing.T, body string, want map[string]bool) {
	t.Helper()
	var conditions []string
	for condition := range want {
		conditions = append(conditions, condition)
	}
	slices.Sort(conditions)
	flags := onlyReport(t, testenv.Must(schemeWithFlags(conditions))(t), body).Flags
	for i, condition := range conditions {
		if got := slices.Contains(flags, payment.Flags()[i]); got != want[condition] {
			t.Errorf("%q on %s: got %v", condition, body, got)
		}
	}
}

func isTestNotice(t *testing.T, condition, body string) bool {
	t.Helper()
	s := testenv.Must(scheme.Parse("scheme", []byte(plainSignature+"\ntest_notice: "+strconv.QuoteToASCII(condition))))(t)
	v := testenv.Must(scheme.NewVerifier(s, []keyring.Key{secret("v1", "k")}, scheme.Policy{}))(t)
	r := testenv.Must(v.Sign(scheme.Request{Method: http.MethodPost, Body: []byte(body), At: arrival}, ""))(t)
	_, err := v.Verify(t.Context(), r)
	return errors.Is(err, scheme.ErrTestNotice)
}
