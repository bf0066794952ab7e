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
	fits = in.Width() == 1 && out.Width() == 1 && out.Kind == ir.TensorPort && !in.IsState && !out.IsState &&
		x.Elem == y.Elem && len(x.Shape) == len(y.Shape)
	for axis := 0; fits && axis < len(x.Shape); axis++ {
		fits = !x.Shape[axis].IsConst() || x.Shape[axis] == y.Shape[axis] || !y.Shape[axis].IsConst() && dim.Equal(x.Shape[axis], y.Shape[axis]) != dim.Zero
	}
	return fits, fits && len(x.Shape) > 0 && slices.Equal(x.Shape, y.Shape)
}

// likelyStates returns the inputs and outputs that look like state: those with matching
// names, and else the only two of one shape. The first of each is taken for the signal.
func likelyStates(p *codegen.Package) (pairs [][2]string) {
	used := map[string]bool{}
	for i, in := range p.Inputs {
		var named, shaped []string
		for j, out := range p.Outputs {
			switch fits, exactly := mayFeed(in, out); {
			case !fits || used[out.Name] || (i == 0 || j == 0) && !stateWords.MatchString(in.Name):
			case stem(in.Name) == stem(out.Name) && stem(in.Name) != "":
				named = append(named, out.Name)
			case exactly && in.Elem.IsFloat():
				shaped = append(shaped, out.Name)
			}
		}
		if len(named) == 0 {
			named = shaped
		}
		if len(named) == 1 && len(p.Outputs) > 1 {
			pairs, used[named[0]] = append(pairs, [2]string{in.Name, named[0]}), true
		}
	}
	return pairs
}

var shellSafe = regexp.MustCompile(`^[\w./:=@+-]+$`)

// stateNote returns advice on --state, or "".
func stateNote(p *codegen.Package) string {
	var inputs, flags []string
	for _, input := range p.Inputs {
		inputs = append(inputs, input.Name)
	}
	for _, pair := range abbreviate(likelyStates(p), inputs) {
		flag := pair[0] + "=" + pair[1]
		if !shellSafe.MatchString(flag) {
			quoted := strconv.Quote(flag) // so that a terminal shows it as text
			flag = "'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `'\''`) + "'"
		}
		flags = append(flags, "--state "+flag)
	}
	if flags == nil {
		return ""
	}
	return fmt.Sprintf("some inputs and outputs look like state; to have a Stream carry them, add %s", strings.Join(flags, " "))
}
