package safetext

import (
	"regexp"
	"strings"
)

// A spreadsheet keeps a cell as text if it starts with an apostrophe. It keeps only 15 digits of a number.
const (
	asText      = "'"
	exactDigits = 15
)

var (
	// A cell that starts with an apostrophe gets another, so that a program can always take the first one off.
	formula = regexp.MustCompile(`^\s*[-+=@＝＋－＠']`)
	// Some spreadsheets also split a line at each semicolon.
	laterFormula = regexp.MustCompile(`;([\s"]*[-+=@＝＋－＠])`)
	wholeNumber  = regexp.MustCompile(`^(0|[1-9][0-9]{0,14})$`)
	// This matches what a spreadsheet would take for a number, a date or a time, such as 007, 1E5, 3/4 and MAR1.
	numberOrDate = regexp.MustCompile(
		`(?i)^([-+\s.,:/%()e\p{Sc}0-9]|[ap]m|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})+$`)
)

// Cell returns untrusted text for a CSV file. A spreadsheet neither runs the result as a formula nor changes it.
func Cell(text string) string {
	text = laterFormula.ReplaceAllString(Line(text), ";"+asText+"$1")
	wouldChange := strings.ContainsAny(text, "0123456789") && numberOrDate.MatchString(text) && !wholeNumber.MatchString(text)
	if wouldChange || formula.MatchString(text) {
		return asText + text
	}
	return text
}

var plainDecimal = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

// NumberCell returns a decimal number for a CSV file. It becomes text only if a spreadsheet would lose some of its digits.
func NumberCell(decimal string) string {
	if !plainDecimal.MatchString(decimal) {
		return Cell(decimal)
	}
	if significant := strings.Trim(strings.Replace(decimal, ".", "", 1), "0"); len(significant) > exactDigits {
		return asText + decimal
	}
	return decimal
}
