package frontend

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var stringOperators = []operator{
	{"RegexFullMatch", 20, lowerRegexFullMatch},
	{"StringConcat", 20, binaryKernel("JoinStrings")},
	{"StringNormalizer", 10, lowerStringNormalizer},
	{"StringSplit", 20, lowerStringSplit},
	{"TfIdfVectorizer", 9, lowerTfIdf},
}

var contribStringOperators = []operator{
	{"Tokenizer", 1, lowerTokenizer},
}

func checkedPattern(pattern string) string {
	if _, err := regexp.Compile(pattern); err != nil {
		ir.Failf("the pattern is not valid: %q", err.Error())
	}
	return pattern
}

func lowerRegexFullMatch(n *node) {
	x := n.in(0)
	n.out(n.Call("MatchWhole", ir.TypeOf(ir.Bool, x.Shape...), []*ir.Value{x}, ir.TextParam(checkedPattern(n.text("pattern", "")))))
}

func lowerStringNormalizer(n *node) {
	x := n.in(0)
	if x.Elem != ir.String || x.Rank() < 1 || x.Rank() > 2 {
		ir.Failf("the input is %v, but must be a vector or a row of strings", x.Type)
	}
	n.ignore("locale") // case follows Unicode
	inCase := func(v *ir.Value, upper bool) *ir.Value {
		return n.Call("ChangeCase", v.Type, []*ir.Value{v}, ir.BoolParam(upper))
	}
	sensitive := n.flag("is_case_sensitive")
	if stopwords := slices.Clone(n.texts("stopwords")); len(stopwords) > 0 {
		words := n.Reshape(x, x.Dim(-1))
		if !sensitive {
			words = inCase(words, false)
			for i, word := range stopwords {
				stopwords[i] = strings.ToLower(word)
			}
		}
		unlisted := n.Apply(ir.Equal, n.positionsIn(words, ir.VectorOf(stopwords...)), n.DimScalar(dim.Of(len(stopwords))))
		x = n.keepWhere(x, -1, unlisted)
	}
	none := make([]dim.Dim, x.Rank())
	x = n.Pad(x, n.Like(x, 0), none, ir.WithDim(none, x.Rank()-1, dim.Equal(x.Dim(-1), dim.Zero)))
	if action := n.choice("case_change_action", "NONE", "LOWER", "UPPER"); action != "NONE" {
		x = inCase(x, action == "UPPER")
	}
	n.out(x)
}

func lowerStringSplit(n *node) {
	x := n.in(0)
	params := []ir.Param{ir.TextParam(n.text("delimiter", "")), ir.IntParam(min(max(n.int("maxsplit", -1), -1), dim.MaxSize))}
	counts := n.Call("CountPieces", ir.TypeOf(ir.Int64, x.Shape...), []*ir.Value{x}, params...)
	width := n.greatestCount(counts)
	n.out(n.Call("SplitStrings", ir.TypeOf(ir.String, append(slices.Clone(x.Shape), width)...), []*ir.Value{x}, params...), counts)
}

// greatestCount returns the greatest of counts, or 0 if there are none.
func (n *node) greatestCount(counts *ir.Value) dim.Dim {
	return n.countedSize(n.Apply(ir.Max, n.Reduce(ir.Max, counts, ir.Iota(counts.Rank())...), n.Like(counts, 0)))
}

func lowerTokenizer(n *node) {
	n.need("mark", "mincharnum", "pad_value")
	x, patterns := n.in(0), n.listAttr("separators", "tokenexp")
	if patterns.Elem != ir.String {
		ir.Failf("separators and tokenexp must be strings")
	}
	separate := len(n.texts("separators")) > 0
	if slices.Equal(ir.Data[string](patterns), []string{""}) {
		patterns, separate = ir.VectorOf("(?s)."), false
	}
	for _, pattern := range ir.Data[string](patterns) {
		checkedPattern(pattern)
	}
	inputs := []*ir.Value{x, n.Const(patterns)}
	params := []ir.Param{ir.BoolParam(separate), ir.IntParam(min(max(n.int("mincharnum", 1), 1), dim.MaxSize)), ir.BoolParam(n.flag("mark"))}
	width := n.greatestCount(n.Call("CountTokens", ir.TypeOf(ir.Int64, x.Shape...), inputs, params...))
	n.out(n.Call("Tokenize", ir.TypeOf(ir.String, append(slices.Clone(x.Shape), width)...), inputs, append(params, ir.TextParam(n.text("pad_value", "")))...))
}

func lowerTfIdf(n *node) {
	n.need("max_gram_length", "max_skip_count", "min_gram_length", "mode", "ngram_counts", "ngram_indexes")
	x := n.in(0)
	shortest, longest, skips := n.int("min_gram_length", 0), n.int("max_gram_length", 0), n.int("max_skip_count", 0)
	columns := n.ints("ngram_indexes")
	if x.Rank() < 1 || x.Rank() > 2 {
		ir.Failf("the input has shape %v, but must have one or two axes", x.Shape)
	}
	if shortest < 1 || longest < shortest || skips < 0 || max(longest, skips) >= dim.MaxSize {
		ir.Failf("n-grams of lengths %d to %d with up to %d skips make no sense", shortest, longest, skips)
	}
	if len(columns) == 0 || slices.Min(columns) < 0 || slices.Max(columns) >= dim.MaxSize {
		ir.Failf("ngram_indexes must hold positions in the output")
	}
	pool := n.listAttr("pool_strings", "pool_int64s")
	edges, ends := ngramTrie(n.positionsIn(n.Const(pool), pool).Constant().Ints(), n.ints("ngram_counts"), columns, shortest)
	width := slices.Max(columns) + 1
	counts := n.Call("CountNGrams", ir.TypeOf(ir.Float32, ir.WithDim(x.Shape, x.Rank()-1, dim.Of(width))...),
		[]*ir.Value{n.positionsIn(x, pool), n.Const(ir.VectorOf(edges...)), n.Const(ir.TensorOf(ends, len(edges), 2))}, ir.IntParam(longest), ir.IntParam(skips))
	mode := n.choice("mode", "TF", "IDF", "TFIDF")
	if mode == "IDF" {
		counts = n.Apply(ir.Min, counts, n.Like(counts, 1))
	}
	if weights := n.floats("weights"); mode != "TF" && len(weights) > 0 {
		if len(weights) < width {
			ir.Failf("there are %d weights for %d outputs", len(weights), width)
		}
		counts = n.Mul(counts, n.Const(ir.VectorOf(weights[:width]...)))
	}
	n.out(counts)
}

// ngramTrie arranges n-grams for kernels.CountNGrams. Those of length k start at starts[k-1] in tokens.
func ngramTrie(tokens []int64, starts, columns []int, shortest int) (edges, ends []int64) {
	type end struct{ state, column int64 }
	trie := map[int64]end{}
	for k, start := range starts {
		stop := len(tokens)
		if k+1 < len(starts) {
			stop = starts[k+1]
		}
		if start < 0 || stop < start || stop > len(tokens) || (stop-start)%(k+1) != 0 || (stop-start)/(k+1) > len(columns) {
			ir.Failf("ngram_counts does not fit the pool and ngram_indexes")
		}
		for gram := range slices.Chunk(tokens[start:stop], k+1) {
			var edge, state int64
			for _, token := range gram {
				edge = state<<32 | token
				if _, ok := trie[edge]; !ok {
					trie[edge] = end{int64(len(trie) + 1), -1}
				}
				state = trie[edge].state
			}
			if len(gram) >= shortest {
				trie[edge] = end{state, int64(columns[0])}
			}
			columns = columns[1:]
		}
	}
	edges = slices.Sorted(maps.Keys(trie))
	for _, edge := range edges {
		ends = append(ends, trie[edge].state, trie[edge].column)
	}
	return edges, ends
}
