package pattern_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/onnxc/onnxc/tokenizer/pattern"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

func compile(text string) (*textrt.Automaton, error) {
	x, err := pattern.Parse(text)
	if err != nil {
		return nil, err
	}
	return pattern.Compile(x)
}

// replacer returns a function that puts # in place of each match.
func replacer(t *testing.T, text string) func(string) string {
	t.Helper()
	automaton, err := compile(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return textrt.Normalizer([]textrt.Stage{&textrt.Replace{Pattern: automaton, Content: "#"}})
}

// examples holds what Oniguruma does.
var examples = []struct{ pattern, text, want string }{
	{`a|ab`, "ab", "#b"},
	{`\s+(?!\S)`, "a   b ", "a# b#"},
	{`\d{1,3}(?=(?:\d{3})+\b)`, "1234567 12", "##567 12"},
	{`(?<=ab|c)x`, "abx bx cx", "ab# bx c#"},
	{`(?<!ab|c)x`, "abx bx cx", "abx b# cx"},
	{`^a|b$`, "aab\nabb\n", "#a#\n#b#\n"},
	{`^`, "a\n", "#a\n"},
	{`\Aa|b\z|c\Z`, "aab\nc\n", "#ab\n#\n"},
	{`\Ga`, "aaba", "##ba"},
	{`a*+a|b?+b`, "aa b bb", "aa b #"},
	{`(?>a{1,2})a`, "aa aaa", "aa #"},
	{`a{2}+`, "aaaaa", "#a"},
	{`ba{2}?`, "baa ba", "# #a"},
	{`a{,2}b|x{y`, "aaab x{y", "a# #"},
	{`(?i:'s)`, "'S 'ſ 't", "# # 't"},
	{`a(?i)b|c`, "aB aC C", "# # C"},
	{`(?i)[^a-c]`, "aBd", "aB#"},
	{`(?m:a.)|b.`, "a\nb\n", "#b\n"},
	{`[\p{L}&&[^\p{Han}x]]+`, "aé猫xb", "#猫x#"},
	{`[]a-]|[[:digit:]\x41\u00e9\x{1F642}\101]`, "]-٣Aé🙂b", "######b"},
	{`\P{^Lu}\p{lowercase letter}\h`, "Éaf Éag", "# Éag"},
	{`(?<name>a)(?#note)\.\t`, "a.\t", "#"},
	{`\w\b`, "né\u0301 x", "né# #"},
	{`[^\s\S]|(?=[^\s\S])`, "ab", "ab"},
}

func TestMatchesAsOnigurumaDoes(t *testing.T) {
	for _, c := range examples {
		if got := replacer(t, c.pattern)(c.text); got != c.want {
			t.Errorf("%s in %q: got %q, want %q", c.pattern, c.text, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`(a)\1`:                   `the escape \1 is not supported`,
		`(?x) a`:                  "the group (?x is not supported",
		`(?<=a+)b`:                "look-behind whose length varies",
		`(?>a|ab)c`:               "atomic group",
		`\p{Klingon}`:             `the property "Klingon"`,
		`(a`:                      "not closed",
		`a)`:                      "closes nothing",
		`[a`:                      "ends too soon",
		`[b-a]`:                   "range",
		`*a`:                      "follows nothing",
		`(a{1000}){1000}`:         "too large",
		`[ab]*a[ab]{20}`:          "too large",
		strings.Repeat("(", 1000): "nests",
	} {
		if _, err := compile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", text, err, want)
		}
	}
}

// randomPattern uses only what package regexp reads in the same way.
func randomPattern(random *rand.Rand, depth int) string {
	if depth == 0 {
		return []string{"a", "b", "é", " ", "[ab]", "[^a]", "."}[random.IntN(7)]
	}
	left, right := randomPattern(random, depth-1), randomPattern(random, random.IntN(depth))
	forms := []string{"%s%s", "%s%s", "(?:%s|%s)", "(?:%s)+%s", "%s(?:%s)*", "(?:%s)*?%s", "%s(?:%s)?", "(?:%s){2,3}%s", `%s\z|%s`}
	return fmt.Sprintf(forms[random.IntN(len(forms))], left, right)
}

// The long runs make scans meet each other's notes.
func TestAgreesWithPackageRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		text := randomPattern(random, 3)
		ours, theirs := replacer(t, text), regexp.MustCompile(text)
		for range 20 {
			var subject string
			for range 1 + random.IntN(8) {
				subject += strings.Repeat([]string{"a", "b", "é", " ", "ab"}[random.IntN(5)], 1+random.IntN(2)*random.IntN(70))
			}
			if got, want := ours(subject), theirs.ReplaceAllString(subject, "#"); got != want {
				t.Fatalf("%s in %q: got %q, want %q", text, subject, got, want)
			}
		}
	}
}

// Each of these would take hours if every scan read to the end.
func TestLongRunsAreReadOnce(t *testing.T) {
	const length = 1_200_000
	if got := replacer(t, `\s+$`)(strings.Repeat(" ", length) + "a "); got[length-1:] != " a#" {
		t.Errorf("the text ends in %q", got[length-1:])
	}
	if got := replacer(t, `\d{1,3}(?=(?:\d{3})*\b)`)("1" + strings.Repeat("0", length)); got != strings.Repeat("#", 1+length/3) {
		t.Errorf("got %d bytes", len(got))
	}
}

func FuzzPattern(f *testing.F) {
	for _, c := range examples {
		f.Add(c.pattern, c.text)
	}
	f.Fuzz(func(t *testing.T, text, subject string) {
		if _, err := compile(text); err == nil {
			if got := replacer(t, text)(subject); !utf8.ValidString(got) {
				t.Errorf("got %q", got)
			}
		}
	})
}
