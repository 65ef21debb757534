package rewrite_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"mime/multipart"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/testenv"
)

type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) text() string {
	var text string
	for range g.IntN(4) {
		text += g.pick("a", "B", "_", " ", "/", `\/`, `\"`, `\\`, `\n`, `\u0001`, "\x7f", "<&'>",
			"é", `\u00e9`, "\u2028", "\uff5e", "😀")
	}
	return text
}

func (g generator) value(depth int) string {
	switch g.IntN(min(8, 10-depth*2)) {
	case 0:
		return g.pick("true", "null", "0", "-0", "-0.0", "100.0", "1.10", "0.00005", "1e-7",
			"1e15", "1e16", "1e17", "1E21", "9007199254740992")
	case 1:
		return strconv.Itoa(g.IntN(1e15) - 1e14)
	case 2, 3:
		return fmt.Sprintf("%d.%de%d", g.IntN(10), g.IntN(1000), g.IntN(60)-30)
	case 4, 5:
		return `"` + g.text() + `"`
	case 6:
		return "[" + strings.Join(slices.Repeat([]string{g.value(depth + 1)}, g.IntN(3)), ", ") + "]"
	default:
		return g.object(depth + 1)
	}
}

func (g generator) object(depth int) string {
	var members []string
	for _, i := range g.Perm(g.IntN(5)) {
		members = append(members, `"`+g.text()+"k"+strconv.Itoa(i)+`": `+g.value(depth))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// filter runs a script that answers each line of its input with one line.
func filter(t *testing.T, program, script string, input []string) []string {
	flag := map[string]string{"node": "-e", "php": "-r", "python3": "-c"}[program]
	//nolint:gosec // The test's own scripts.
	command := exec.CommandContext(t.Context(), testenv.Program(t, program), flag, script)
	command.Stdin, command.Stderr = strings.NewReader(strings.Join(input, "\n")), t.Output()
	output := strings.Split(strings.TrimSuffix(string(testenv.Must(command.Output())(t)), "\n"), "\n")
	if len(output) != len(input) {
		t.Fatalf("%d lines for %d", len(output), len(input))
	}
	return output
}

func wantForm(t *testing.T, recipe, body, want string) {
	t.Helper()
	result, err := rewrite.Find(recipe).Apply([]byte(body), "")
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	forms := result.Items[0].Forms
	if !slices.ContainsFunc(forms, func(form []byte) bool { return string(form) == want }) {
		t.Fatalf("%s\nis written as\n%s\nand we have\n%s", body, want, bytes.Join(forms, []byte("\n")))
	}
}

func TestRecipesAgreeWithTheirLanguages(t *testing.T) {
	node := func(value string) string {
		return `const sort = v => Array.isArray(v) ? v.map(sort) : v && typeof v == "object"
? Object.fromEntries(Object.keys(v).sort().map(k => [k, sort(v[k])])) : v;
			for (const line of require("fs").readFileSync(0, "utf8").split("\n")) {
const v = JSON.parse(line); console.log(JSON.stringify(` + value + `)) }`
	}
	php := func(body string) string {
		return `function deep(&$v) { if (is_array($v)) { ksort($v); foreach ($v as &$w) deep($w); } }
			while ($line = fgets(STDIN)) { $v = json_decode($line, true); ` + body + `, "\n"; }`
	}
	python := func(options string) string {
		return "import json, sys\n" +
			"for line in sys.stdin.buffer: print(json.dumps(json.loads(line), separators=(',', ':')" + options + "))"
	}
	g := generator{rand.New(rand.NewPCG(1, 2))}
	bodies := []string{`{"10":1,"9":2,"b":3}`, `{"b":{"10":1,"9":2}}`}
	for range 2000 {
		bodies = append(bodies, g.object(0))
	}
	for _, c := range []struct{ recipe, program, script string }{
		{"sorted-json", "node", node("sort(v)")},
		{"sorted-json", "php", php("deep($v); echo json_encode($v, JSON_UNESCAPED_SLASHES)")},
		{"sorted-json", "python3", python(", sort_keys=True")},
		{"php-json", "php", php("echo json_encode($v, JSON_UNESCAPED_UNICODE)")},
		{"compact-json", "node", node("v")},
		{"compact-json", "python3", python("")},
	} {
		t.Run(c.recipe+" in "+c.program, func(t *testing.T) {
			for i, want := range filter(t, c.program, c.script, bodies) {
				wantForm(t, c.recipe, bodies[i], want)
			}
		})
	}
}

func TestSerializeAgreesWithPHP(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	var bodies []string
	for range 500 {
		bodies = append(bodies, url.Values{
			"b": {g.text()}, "a_1": {g.text()}, "B": {`";}`}, "tx_urls": {"[&quot;x?a=1&amp;b&copy=2&quot;]"},
		}.Encode())
	}
	const script = `while ($line = fgets(STDIN)) { parse_str(trim($line), $v); ksort($v);
		$v["tx_urls"] = html_entity_decode($v["tx_urls"]); echo serialize($v), "\n"; }`
	for i, want := range filter(t, "php", script, bodies) {
		wantForm(t, "php-serialize", bodies[i], want)
	}
}

func multipartForm(t testing.TB) string {
	var body strings.Builder
	w := multipart.NewWriter(&body)
	testenv.Check(t, w.WriteField("b", "é\r\n"))
	testenv.Check(t, w.WriteField("a", "1"))
	testenv.Check(t, w.Close())
	return body.String()
}

func TestMultipart(t *testing.T) {
	body := multipartForm(t)
	wantForm(t, "php-serialize", body, "a:2:{s:1:\"a\";s:1:\"1\";s:1:\"b\";s:4:\"é\r\n\";}")
	for _, smuggled := range []string{
		body + "a=2", strings.Replace(body, `"b"`, `"a"`, 1), strings.Replace(body, `"a"`, `"a"; filename="x"`, 1),
	} {
		if _, err := rewrite.Find("php-serialize").Apply([]byte(smuggled), ""); err == nil {
			t.Errorf("took %q", smuggled)
		}
	}
}

func TestLimits(t *testing.T) {
	deep, wide := strings.Repeat("[", 100)+strings.Repeat("]", 100), "["+strings.Repeat("0,", 20_000)+"0]"
	for _, value := range []string{deep, wide} {
		_, err := rewrite.Find("sorted-json").Apply([]byte(`{"a":`+value+"}"), "")
		if err == nil || !strings.Contains(err.Error(), "more than") {
			t.Errorf("%.10s: got %v", value, err)
		}
	}
}

// Embedding a signature changes nothing that is signed, and a JSON recipe always writes valid JSON.
func FuzzRecipes(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for _, body := range []string{
		g.object(0), g.object(0), `{"sign":"x","a":{}}`, "a=1&sign=2&tx_urls=%26amp%3B", multipartForm(f),
		`{"notificationItems":[{"NotificationRequestItem":` +
			`{"amount":{"value":1},"success":"true","additionalData":{"sign":"x"}}}]}`,
	} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		rewrite.Reserialisations(body)
		for _, name := range rewrite.Names() {
			recipe := rewrite.Find(name)
			before, err := recipe.Apply(body, "sign")
			if err != nil {
				continue
			}
			signed := testenv.Must(recipe.Embed(body, "sign", slices.Repeat([]string{"mark"}, len(before.Items))))(t)
			for i, item := range testenv.Must(recipe.Apply(signed, "sign"))(t).Items {
				if item.Signature != "mark" || !slices.EqualFunc(item.Forms, before.Items[i].Forms, bytes.Equal) {
					t.Fatalf("%s: %q became %q", name, before.Items[i].Forms, item.Forms)
				}
				invalid := func(form []byte) bool { return !json.Valid(form) }
				if strings.HasSuffix(name, "json") && slices.ContainsFunc(item.Forms, invalid) {
					t.Fatalf("%s wrote %q", name, item.Forms)
				}
			}
		}
	})
}

func TestStableJSONSortsNumericKeysAsText(t *testing.T) {
	result, err := rewrite.Find("stable-json").Apply([]byte(`{"b": "é", "9": 1e-7, "10": 1.50}`), "")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(result.Items[0].Forms[0]), `{"10":1.5,"9":1e-7,"b":"é"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
