package compile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var (
	nameWords  = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|[0-9]+`)
	stateWords = regexp.MustCompile(`(?i)state|cache|hidden|past|memory|buffer`)
	lstmStates = regexp.MustCompile(`^[hc](_?0|n)$`)
	// crossCaches are a decoder's keys and values of its encoder's output.
	crossCaches = regexp.MustCompile(`^past.*[._](encoder|cross)([._]|$)`)
	// timeWords are what tells a state's input from its output, besides ONNX's "past_key_values".
	timeWords = []string{"in", "input", "out", "output", "old", "new", "prev", "previous", "next", "past", "present", "initial", "init", "final", "updated", "n"}
)

// stem returns what is left of a name without the words that say which end of a step it is.
func stem(name string) string {
	if lstmStates.MatchString(name) {
		return name[:1]
	}
	words := nameWords.FindAllString(strings.Replace(name, "key_values", "", 1), -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return slices.Contains(timeWords, word) }), " ")
}

// mayFeed reports whether out could be given to in, and whether their shapes are surely equal.
func mayFeed(in, out codegen.Field) (fits, exactly bool) {
	x, y := in.Buffers[0], out.Buffers[0]
	arePlain := in.Width() == 1 && out.Width() == 1 && out.Kind == ir.TensorPort && !in.IsState && !out.IsState
	takes := func(wanted, given dim.Dim) bool { return !wanted.IsConst() || dim.Equal(wanted, given) != dim.Zero }
	fits = arePlain && x.Elem == y.Elem && slices.EqualFunc(x.Shape, y.Shape, takes)
	return fits, fits && len(x.Shape) > 0 && slices.Equal(x.Shape, y.Shape)
}

// likelyStates returns the inputs and outputs that look like state: those with matching
// names, and else the only two of one shape. The first of each is taken for the signal.
func likelyStates(p *codegen.Package) (pairs [][2]string) {
	used := map[string]bool{}
	// A decoder names all of its state, and has hidden states of one shape that are none.
	isDecoder := slices.ContainsFunc(p.Inputs, func(in codegen.Field) bool { return strings.HasPrefix(in.Name, "past_key") })
	for i, in := range p.Inputs {
		var named, shaped []string
		for j, out := range p.Outputs {
			switch fits, exactly := mayFeed(in, out); {
			case !fits || used[out.Name] || (i == 0 || j == 0) && !stateWords.MatchString(in.Name):
			case stem(in.Name) == stem(out.Name) && stem(in.Name) != "":
				named = append(named, out.Name)
			case exactly && in.Elem.IsFloat() && !isDecoder:
				shaped = append(shaped, out.Name)
			}
		}
		if len(named) == 0 {
			named = shaped
		}
		if len(named) == 1 && len(p.Outputs) > 1 {
			pairs = append(pairs, [2]string{in.Name, named[0]})
			used[named[0]] = true
		}
	}
	return pairs
}

var shellSafe = regexp.MustCompile(`^[\w./:=@+-]+$`)

func shellWord(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	quoted := strconv.Quote(text) // so that a terminal shows it as text
	return "'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `'\''`) + "'"
}

// stateNote returns advice on --state, or "".
func stateNote(p *codegen.Package) string {
	var inputs, flags []string
	for _, input := range p.Inputs {
		inputs = append(inputs, input.Name)
	}
	var always, once [][2]string
	for _, pair := range likelyStates(p) {
		vanishes := slices.ContainsFunc(p.Outputs, func(out codegen.Field) bool { return out.Name == pair[1] && out.MayVanish })
		if vanishes || crossCaches.MatchString(pair[0]) {
			once = append(once, pair)
		} else {
			always = append(always, pair)
		}
	}
	for _, pair := range abbreviate(always, inputs) {
		flags = append(flags, "--state "+shellWord(pair[0]+"="+pair[1]))
	}
	for _, pair := range abbreviate(once, inputs) {
		flags = append(flags, "--state-once "+shellWord(pair[0]+"="+pair[1]))
	}
	if flags == nil {
		return ""
	}
	return fmt.Sprintf("some inputs and outputs look like state; to have a Stream carry them, add %s", strings.Join(flags, " "))
}
