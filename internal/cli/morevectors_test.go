package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/cli"
	"github.com/postern/postern/internal/testenv"
)

// A paymentVector also says what its request reports.
type paymentVector struct {
	vector
	Account string `json:"key_id"`
	Want    *inbox.PaymentData
	Answer  json.RawMessage
}

func TestPaymentVectors(t *testing.T) {
	text := testenv.Must(os.ReadFile("../../verify/presets/testdata/more-vectors.jsonl"))(t)
	for line := range bytes.Lines(text) {
		var v paymentVector
		testenv.Check(t, json.Unmarshal(line, &v))
		t.Run(v.Provider+"/"+v.Case, v.check)
	}
}

func (v paymentVector) check(t *testing.T) {
	quote := func(text string) string { return string(testenv.Must(json.Marshal(text))(t)) }
	key := "secret: " + quote(v.Secret)
	if v.PublicKey != nil {
		key = "public_key: " + string(v.PublicKey)
	}
	settings := fmt.Sprintf("provider: %s, insecure_any_account: true, keys: [{id: k, %s}]", v.Provider, key)
	if v.Account != "" {
		settings += ", account: " + quote(v.Account)
	}
	file := filepath.Join(t.TempDir(), "postern.yaml")
	testenv.Check(t, os.WriteFile(file, []byte("sources: {s: {"+settings+"}}"), 0o600))

	var out, problems bytes.Buffer
	args := []string{"verify", "--json", "-c", file, "--at", strconv.FormatInt(v.Now, 10), "-"}
	status := cli.Main(args, v.request(), &out, &problems)
	if want := map[string]int{"accept": 0, "reject": 1}[v.Expect]; status != want {
		t.Fatalf("exit status %d, want %d:\n%s%s", status, want, &out, &problems)
	}
	var got struct {
		Payments []inbox.PaymentData
		Answer   string
	}
	testenv.Check(t, json.Unmarshal(out.Bytes(), &got))
	if v.Answer != nil && got.Answer != compact(t, v.Answer) {
		t.Errorf("the answer is %s, want %s", got.Answer, v.Answer)
	}
	if v.Want != nil && (len(got.Payments) != 1 || !agrees(got.Payments[0], *v.Want)) {
		t.Errorf("got %s\nwant %s", &out, testenv.Must(json.Marshal(v.Want))(t))
	}
}

func compact(t *testing.T, text json.RawMessage) string {
	var out bytes.Buffer
	testenv.Check(t, json.Compact(&out, text))
	return out.String()
}

// agrees reports whether got has every value that want names.
func agrees(got, want inbox.PaymentData) bool {
	text := func(got, want string) bool { return want == "" || got == want }
	amount := func(got, want *inbox.Money) bool {
		if want == nil || got == nil {
			return want == nil
		}
		a, okA := new(big.Rat).SetString(got.Amount)
		b, okB := new(big.Rat).SetString(want.Amount)
		return okA && okB && a.Cmp(b) == 0 && got.Currency == want.Currency
	}
	lacks := func(flag string) bool { return !slices.Contains(got.Flags, flag) }
	return text(got.Kind, want.Kind) && text(got.PaymentID, want.PaymentID) && text(got.OrderID, want.OrderID) &&
		text(got.Outcome, want.Outcome) && amount(got.Price, want.Price) && amount(got.Due, want.Due) &&
		amount(got.Received, want.Received) && amount(got.Refunded, want.Refunded) &&
		!slices.ContainsFunc(want.Flags, lacks)
}
