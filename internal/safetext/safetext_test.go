package safetext_test

import (
	"encoding/json"
	"testing"

	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/testenv"
)

func TestTextStaysText(t *testing.T) {
	const text = "é\x1b[2J\u009b\u202e\tb\r\nc\rd"
	for _, c := range [][2]string{
		{safetext.Line(text + "\xff"), `é\u001b[2J\u009b\u202e\u0009b\u000d\u000ac\u000dd\xff`},
		{safetext.Block(text), `é\u001b[2J\u009b\u202e` + "\tb\r\n" + `c\u000dd`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	var back string
	testenv.Check(t, json.Unmarshal([]byte(safetext.JSON(string(testenv.Must(json.Marshal(text))(t)))), &back))
	if back != text {
		t.Errorf("JSON changed the text to %q", back)
	}
}
