package plan

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/ir/dim"
)

// nameSymbols fills Labels and Identifiers.
func (p *planner) nameSymbols() {
	p.Labels, p.Identifiers = map[int]string{}, map[int]string{}
	// name labels a symbol that has no label yet. Its identifier is the first of those given that is not "".
	name := func(symbol dim.Dim, label string, identifiers ...string) {
		if id, ok := symbol.Symbol(); ok && p.Labels[id] == "" {
			p.Labels[id] = label
			p.Identifiers[id] = cmp.Or(append(identifiers, identifier(label), "size")...)
		}
	}
	inputs := p.Boundary()
	for _, port := range p.Program.Inputs {
		for _, input := range inputs[:port.Width()] {
			for axis, size := range input.Shape {
				given := p.Program.SymbolNames[size.LastSymbol()]
				label := cmp.Or(given, fmt.Sprintf("%s[%d]", port.Name, axis))
				name(size, label, identifier(given), identifier(fmt.Sprint(port.Name, " axis", axis)), fmt.Sprint("axis", axis))
			}
		}
		inputs = inputs[port.Width():]
	}
	name(p.Appends, "appends")
	name(p.Settled, "settled")
	name(p.StackedRows, "stackedRows")
	for _, state := range p.States {
		name(state.InputCapacity, "capacity")
		name(state.OutputCapacity, "capacity")
	}
	// Any other symbol is named after the node that sets it.
	Walk(p.AllSteps(), func(s *Step) {
		for _, symbol := range s.Assigns() {
			owner, role := "", " size"
			if len(s.Origins) > 0 {
				owner = s.Origins[0].OpType
			}
			if symbol.HasSigned() {
				role = " value"
			}
			name(symbol, cmp.Or(identifier(owner+role), "size"))
		}
	})
}

var (
	words = regexp.MustCompile(`[A-Za-z0-9]+`)
	// generated matches the names that the code around a size has, or might have, for itself.
	generated = regexp.MustCompile(`^([a-z]\d*|(vec|rt)[A-Z].*|cut\d*|who|scratch|first|end|local|memory|ret|unsafe|math)$`)
)

// identifier makes an unexported name of a model's text, which is safe in Go and in assembly. It
// has no underscore. The result is "" if there is no such name.
func identifier(text string) string {
	const longest = 32
	name := ""
	for i, word := range words.FindAllString(text, -1) {
		switch {
		case i > 0:
			name += strings.ToUpper(word[:1]) + word[1:]
		case word == strings.ToUpper(word):
			name = strings.ToLower(word)
		default:
			name = strings.ToLower(word[:1]) + word[1:]
		}
	}
	switch {
	case name == "" || name[0] <= '9' || len(name) > longest:
		return ""
	case token.IsKeyword(name) || types.Universe.Lookup(name) != nil || generated.MatchString(name):
		return "size" + strings.ToUpper(name[:1]) + name[1:]
	}
	return name
}

// Identifier returns a Go name for a dim that is not constant: that of the last symbol in it.
func (p *Plan) Identifier(d dim.Dim) string { return cmp.Or(p.Identifiers[d.LastSymbol()], "size") }

// Namer keeps names apart. Its zero value has given none.
type Namer struct {
	given   map[string]bool
	repeats map[string]int // the numbers that have been tried after each name
}

// Unique returns name, with a number after it if it has been given before.
func (n *Namer) Unique(name string) string {
	if n.given == nil {
		n.given, n.repeats = map[string]bool{}, map[string]int{}
	}
	unique := name
	for n.given[unique] || types.Universe.Lookup(unique) != nil {
		n.repeats[name]++
		unique = name + strconv.Itoa(n.repeats[name]+1)
	}
	n.given[unique] = true
	return unique
}

// ParameterNames returns a Go name for each of a launch's Parameters, after its argument.
func (p *Plan) ParameterNames(l *Launch) []string {
	var namer Namer
	names := make([]string, len(l.Arguments))
	for i, argument := range l.Arguments {
		if l.Parameters[i] == l.Round {
			names[i] = namer.Unique("round")
		} else {
			names[i] = namer.Unique(p.Identifier(argument))
		}
	}
	return names
}

var parameterText = regexp.MustCompile(`\$\d+`)

// inWords puts the names of a launch's parameters into a text about it.
func (p *Plan) inWords(l *Launch, text string) string {
	names := p.ParameterNames(l)
	return parameterText.ReplaceAllStringFunc(text, func(written string) string {
		if i := slices.IndexFunc(l.Parameters, func(symbol dim.Dim) bool { return symbol.String() == written }); i >= 0 {
			return names[i]
		}
		return "?"
	})
}
