package safetext_test

import (
	"testing"

	"github.com/postern/postern/internal/safetext"
)

func TestCell(t *testing.T) {
	for _, text := range []string{
		"", "0", "1042", "999999999999999", "pi_3Abc", "0xdeadbeef12", "order-7", "USD", "may", "a=b", "Größe 2",
		"2027-01-15T10:00:00+01:00",
	} {
		if got := safetext.Cell(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{
		"=1+1", "+SUM(A1)", "-x", "@x", "  =x", "＝x", "'quoted", "007", "1234567890123456", "1E5", "1.10", "3/4", "2027-01",
		"10:30", "5 pm", "1,000", "50%", "(5)", "$5", "MAR1", "1-September",
	} {
		if got := safetext.Cell(text); got != "'"+text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for text, want := range map[string]string{"a;=1+1": "a;'=1+1", "\t=x": `\u0009=x`, "a\r\n=x": `a\u000d\u000a=x`} {
		if got := safetext.Cell(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestNumberCell(t *testing.T) {
	for number, want := range map[string]string{
		"": "", "0.00": "0.00", "20.00": "20.00", "1234567890123.45": "1234567890123.45",
		"0.000000000000000001": "0.000000000000000001", "1000000000000000000": "1000000000000000000",
		"12345678901234.56": "'12345678901234.56", "1.000000000000000001": "'1.000000000000000001", "=1": "'=1",
	} {
		if got := safetext.NumberCell(number); got != want {
			t.Errorf("%q became %q, want %q", number, got, want)
		}
	}
}
