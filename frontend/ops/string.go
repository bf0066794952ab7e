package ops

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var stringOperators = []lowering.Operator{
	{Name: "RegexFullMatch", Since: 20, Lower: lowerRegexFullMatch},
	{Name: "StringConcat", Since: 20, Lower: binaryKernel(library.JoinStrings)},
	{Name: "StringNormalizer", Since: 10, Lower: lowerStringNormalizer},
	{Name: "StringSplit", Since: 20, Lower: lowerStringSplit},
	{Name: "TfIdfVectorizer", Since: 9, Lower: lowerTfIdf},
}

// CheckedPattern returns a regular expression, and fails if it is not valid.
func CheckedPattern(pattern string) string {
	if _, err := regexp.Compile(pattern); err != nil {
		ir.Failf("the pattern is not valid: %q", err.Error())
	}
	return pattern
}

func lowerRegexFullMatch(n *lowering.Node) {
	x, pattern := n.In(0), CheckedPattern(n.Text("pattern", ""))
	n.Out(n.Call(library.MatchWhole, ir.TypeOf(ir.Bool, x.Shape...), append(ir.One(x), Automata(n, []string{pattern}, false)...), ir.TextParam(pattern)))
}

func lowerStringNormalizer(n *lowering.Node) {
	x := n.In(0)
	if x.Elem != ir.String || x.Rank() < 1 || x.Rank() > 2 {
		ir.Failf("the input is %v, but must be a vector or a row of strings", x.Type)
	}
	n.Ignore("locale") // case follows Unicode
	inCase := func(v *ir.Value, upper bool) *ir.Value {
		return n.Call(library.ChangeCase, v.Type, []*ir.Value{v}, ir.BoolParam(upper))
	}
	sensitive := n.Flag("is_case_sensitive")
	if stopwords := slices.Clone(n.Texts("stopwords")); len(stopwords) > 0 {
		words := n.Reshape(x, x.Dim(-1))
		if !sensitive {
			words = inCase(words, false)
			for i, word := range stopwords {
				stopwords[i] = strings.ToLower(word)
			}
		}
		unlisted := n.Apply(ir.Equal, n.PositionsIn(words, ir.VectorOf(stopwords...)), n.DimScalar(dim.Of(len(stopwords))))
		x = keepWhere(n, x, -1, unlisted)
	}
	none := make([]dim.Dim, x.Rank())
	x = n.Pad(x, n.Like(x, 0), none, ir.WithDim(none, x.Rank()-1, dim.Equal(x.Dim(-1), dim.Zero)))
	if action := n.Choice("case_change_action", "NONE", "LOWER", "UPPER"); action != "NONE" {
		x = inCase(x, action == "UPPER")
	}
	n.Out(x)
}

func lowerStringSplit(n *lowering.Node) {
	x := n.In(0)
	params := []ir.Param{ir.TextParam(n.Text("delimiter", "")), ir.IntParam(min(max(n.Int("maxsplit", -1), -1), dim.MaxSize))}
	counts := n.Call(library.CountPieces, ir.TypeOf(ir.Int64, x.Shape...), []*ir.Value{x}, params...)
	width := GreatestCount(n, counts)
	n.Out(n.Call(library.SplitStrings, ir.TypeOf(ir.String, append(slices.Clone(x.Shape), width)...), []*ir.Value{x}, params...), counts)
}

// GreatestCount returns the greatest of counts, or 0 if there are none.
func GreatestCount(n *lowering.Node, counts *ir.Value) dim.Dim {
	return CountedSize(n, n.Apply(ir.Max, n.Reduce(ir.Max, counts, ir.Iota(counts.Rank())...), n.Like(counts, 0)))
}

func lowerTfIdf(n *lowering.Node) {
	n.Need("max_gram_length", "max_skip_count", "min_gram_length", "mode", "ngram_counts", "ngram_indexes")
	x := n.In(0)
	shortest, longest, skips := n.Int("min_gram_length", 0), n.Int("max_gram_length", 0), n.Int("max_skip_count", 0)
	columns := n.Ints("ngram_indexes")
	if x.Rank() < 1 || x.Rank() > 2 {
		ir.Failf("the input has shape %v, but must have one or two axes", x.Shape)
	}
	if shortest < 1 || longest < shortest || skips < 0 || max(longest, skips) >= dim.MaxSize {
		ir.Failf("n-grams of lengths %d to %d with up to %d skips make no sense", shortest, longest, skips)
	}
	if len(columns) == 0 || slices.Min(columns) < 0 || slices.Max(columns) >= dim.MaxSize {
		ir.Failf("ngram_indexes must hold positions in the output")
	}
	pool := n.ListAttr("pool_strings", "pool_int64s")
	edges, ends := ngramTrie(n.PositionsIn(n.Const(pool), pool).Constant().Ints(), n.Ints("ngram_counts"), columns, shortest)
	keys, firstEdges := n.Const(ir.VectorOf(edges...)), slices.Repeat([]int64{-1}, pool.Len()+1)
	for i, edge := range edges {
		if edge>>32 == 0 {
			firstEdges[edge] = int64(i)
		}
	}
	width := slices.Max(columns) + 1
	counts := n.Call(library.CountNGrams, ir.TypeOf(ir.Float32, ir.WithDim(x.Shape, x.Rank()-1, dim.Of(width))...),
		[]*ir.Value{n.PositionsIn(x, pool), keys, n.Const(ir.TensorOf(ends, len(edges), 2)), n.Const(ir.VectorOf(firstEdges...)), n.TableOf(keys)},
		ir.IntParam(longest), ir.IntParam(skips))
	mode := n.Choice("mode", "TF", "IDF", "TFIDF")
	if mode == "IDF" {
		counts = n.Apply(ir.Min, counts, n.Like(counts, 1))
	}
	if weights := n.Floats("weights"); mode != "TF" && len(weights) > 0 {
		if len(weights) < width {
			ir.Failf("there are %d weights for %d outputs", len(weights), width)
		}
		counts = n.Mul(counts, n.Const(ir.VectorOf(weights[:width]...)))
	}
	n.Out(counts)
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
	goesOn := map[int64]bool{}
	for _, edge := range edges {
		goesOn[edge>>32] = true
	}
	for _, edge := range edges {
		state := trie[edge].state
		if !goesOn[state] {
			state = -1
		}
		ends = append(ends, state, trie[edge].column)
	}
	return edges, ends
}
