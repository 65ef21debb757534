package rewrite

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Providers' code converts numbers to float64 and back, so verifying must do the same. The result is only hashed.

func verbatimNumber(literal string) (string, bool) { return literal, true }

func jsNumber(literal string) (string, bool) {
	f, ok := toDouble(literal)
	switch size := math.Abs(f); {
	case f == 0:
		return "0", ok
	case size < 1e-6 || size >= 1e21:
		mantissa, sign, exponent := scientific(f)
		return mantissa + "e" + sign + strings.TrimLeft(exponent, "0"), ok
	default:
		return strconv.FormatFloat(f, 'f', -1, 64), ok
	}
}

func phpNumber(literal string) (string, bool) {
	if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return strconv.FormatInt(n, 10), true
	}
	f, ok := toDouble(literal)
	if size := math.Abs(f); f == 0 || size >= 1e-4 && size < 1e17 {
		return strconv.FormatFloat(f, 'f', -1, 64), ok
	}
	mantissa, sign, exponent := scientific(f)
	return withFraction(mantissa) + "e" + sign + strings.TrimLeft(exponent, "0"), ok
}

func pythonNumber(literal string) (string, bool) {
	if literal == "-0" {
		return "0", true
	}
	if !strings.ContainsAny(literal, ".eE") {
		return literal, true
	}
	f, ok := toDouble(literal)
	if size := math.Abs(f); f == 0 || size >= 1e-4 && size < 1e16 {
		return withFraction(strconv.FormatFloat(f, 'f', -1, 64)), ok
	}
	return strconv.FormatFloat(f, 'e', -1, 64), ok
}

// toDouble returns false if the number overflows or underflows. It also returns false if a number of an id's size would
// be rounded: an attacker could change its last digits and point the app at another payment.
func toDouble(literal string) (float64, bool) {
	f, err := strconv.ParseFloat(literal, 64)
	digits, _, _ := strings.Cut(strings.ToLower(literal), "e")
	switch {
	case err != nil:
		return 0, false
	case f == 0:
		return f, !strings.ContainsAny(digits, "123456789")
	case math.Abs(f) >= 1<<53 && math.Abs(f) < 1e20:
		written, ok := new(big.Rat).SetString(literal)
		shortest, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'f', -1, 64))
		return f, ok && written.Cmp(shortest) == 0
	default:
		return f, true
	}
}

func scientific(f float64) (mantissa, sign, exponent string) {
	mantissa, exponent, _ = strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	return mantissa, exponent[:1], exponent[1:]
}

func withFraction(digits string) string {
	if strings.Contains(digits, ".") {
		return digits
	}
	return digits + ".0"
}
