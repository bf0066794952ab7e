package ops_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/ir"
)

func runOnTexts(t *testing.T, texts []string, node string) *ir.Tensor {
	t.Helper()
	program, err := lowerLine("opset 20; opset com.microsoft 1; input x string[n]; y = " + node)
	if err != nil {
		t.Fatal(err)
	}
	outputs, err := program.Eval([]*ir.Tensor{ir.VectorOf(texts...)})
	if err != nil {
		t.Fatal(err)
	}
	return outputs[0]
}

func TestAutomataAgreeWithRegexp(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []string{"a", "a", "b", "b", "K", "\u212a", "é", "語", " ", "\n", "7", "\xff"}
	texts := make([]string, 500)
	for i := range texts {
		for range random.IntN(2 + i%9) {
			texts[i] += letters[random.IntN(len(letters))]
		}
	}
	for _, pattern := range []string{
		"a", "a*", "a+b", "a|ab|abb", "(a|b)+?", "[^ ]+", "(.)", "(?s)..", `\pL+\d?`, "(?i)k+", "[é-語]+", "^a+b?$", "^a|b$", `\b\w+\b`, "a{2,3}", "[^\\x00-\\x{10ffff}]",
		"(a|b)*a(a|b){12}", "\ufffd",
	} {
		matcher := regexp.MustCompile(pattern)
		matcher.Longest()
		whole := regexp.MustCompile("^(?:" + pattern + ")$")
		matches := ir.Data[bool](runOnTexts(t, texts, fmt.Sprintf("RegexFullMatch(x) pattern=%q", pattern)))
		const tokenizer = `com.microsoft.Tokenizer(x) mark=0 mincharnum=1 pad_value="" `
		found := runOnTexts(t, texts, fmt.Sprintf(tokenizer+"tokenexp=%q", pattern))
		between := runOnTexts(t, texts, fmt.Sprintf(tokenizer+"separators=[%q]", pattern))
		joined := func(tokens []string) string {
			return strings.Join(slices.DeleteFunc(slices.Clone(tokens), func(token string) bool { return token == "" }), "|")
		}
		for i, text := range texts {
			row := func(all *ir.Tensor) string { return joined(ir.Data[string](all)[i*all.Shape[1]:][:all.Shape[1]]) }
			if matches[i] != whole.MatchString(text) || row(found) != joined(matcher.FindAllString(text, -1)) || row(between) != joined(matcher.Split(text, -1)) {
				t.Fatalf("%q on %q: the match is %v, the tokens are %q, and between them is %q", pattern, text, matches[i], row(found), row(between))
			}
		}
	}
}
