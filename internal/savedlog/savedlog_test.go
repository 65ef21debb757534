package savedlog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/savedlog"
)

func line(id int) string {
	return fmt.Sprintf(`{"id":%d,"at":"2027-01-0%[1]dT10:00:00Z","actor":"a","action":"backup","subject":"","detail":"{\"id\":9"}`, id)
}

func TestRead(t *testing.T) {
	one, two, three := line(1), line(2), line(3)
	for name, c := range map[string]struct{ text, want string }{
		"as printed":         {three + "\n" + two + "\n" + one + "\n", "[1 2 3] []"},
		"joined, and CRLF":   {two + "\r\n" + one + "\r\n\ufeff" + three + "\r\n" + two, "[1 2 3] []"},
		"a list":             {"[\n" + two + ",\n" + one + "\n]", "[1 2] []"},
		"pages":              {`{"records":[` + three + `],"next_cursor":"3"}{"records":[` + two + "," + one + `]}`, "[1 2 3] []"},
		"only a first page":  {`{"records":[` + three + `],"next_cursor":"3"}`, "[3] [the last page has a next_cursor"},
		"cut off":            {three + "\n" + two[:30], "[3] [line 2 is cut off]"},
		"a page is cut off":  {`{"records":[` + three + "," + two[:30], "[3] [line 1 is cut off"},
		"cut off, then more": {two[:30] + three + "\n" + one, "[1 3] [line 1 is not an audit record"},
		"a message in it":    {three + "\nThere are more; raise --limit, or set it to 0 for all.\n", "[3] [line 2 is not an audit record"},
		"events":             {`{"id":"msg_1","source":"shop"}`, "[] [line 1 is not an audit record"},
	} {
		records, damage := savedlog.Read(c.text)
		var ids []int64
		for _, r := range records {
			ids = append(ids, r.ID)
		}
		if got := fmt.Sprint(ids, damage); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestKeyHistories(t *testing.T) {
	var records []api.Record
	for i, r := range [][3]string{
		// These three are in the words of the released version.
		{"rotate", "source shop", "added v2 (aaaaaaaaaaaa); v1 ends at 2027-02-01T10:00:00Z"},
		{"extend", "source shop", "v1 has no end"},
		{"retire", "client till of API pay", "retired k1 (bbbbbbbbbbbb); forced, although it is the last valid key"},
		{"rotate", "source shop", "added v3 (fingerprint cccccccccccc); key v2 ends at 2027-03-01 10:00:00 UTC instead of never"},
		{"rotate", "source cards", "added v2 (fingerprint dddddddddddd); key v1 ends at 2027-03-02 10:00:00 UTC"},
		{"undo", "source cards", "retired v2 (fingerprint dddddddddddd); key v1 has no end"},
		{"add", "source cards", "added v2 (fingerprint eeeeeeeeeeee)"},
		{"retire", "source shop", "something else"},
	} {
		records = append(records, api.Record{ID: int64(i), Action: "keys." + r[0], Subject: r[1], Detail: r[2]})
	}
	histories, unreadable := savedlog.KeyHistories(records, nil)
	var got []string
	for _, h := range histories {
		got = append(got, fmt.Sprint(h.Holder, "|", h.ID, "|", h.Fingerprint, "|", h.Retired, "|", h.End.Format(time.DateOnly)))
	}
	want := []string{
		"source shop|v2|aaaaaaaaaaaa|false|2027-03-01", "source shop|v1||false|0001-01-01",
		"client till of API pay|k1|bbbbbbbbbbbb|true|0001-01-01", "source shop|v3|cccccccccccc|false|0001-01-01",
		"source cards|v2|dddddddddddd|true|0001-01-01", "source cards|v1||false|0001-01-01",
		"source cards|v2|eeeeeeeeeeee|false|0001-01-01",
	}
	if diff := cmp.Diff(want, got); diff != "" || len(unreadable) != 1 {
		t.Errorf("unreadable: %v\n%s", unreadable, diff)
	}
}
