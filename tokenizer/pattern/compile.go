package pattern

import (
	"errors"
	"regexp/syntax"
	"slices"
	"unicode"

	"github.com/onnxc/onnxc/frontend/automaton"
	"github.com/onnxc/onnxc/tokenizer/chars"
	"github.com/onnxc/onnxc/tokenizer/tables"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

// The limits of a pattern. The largest in published tokenizers stay far below them.
const (
	mostInstructions = 20_000
	mostStates       = 10_000
	mostMoves        = 1 << 20
)

var errTooLarge = errors.New("it is too large for an automaton")

// compiler holds a program for a pattern, and one for each of its look-arounds.
type compiler struct {
	programs []*syntax.Prog
	looks    []look // by the number of their capture, less one
	sets     []chars.Set
}

type look struct {
	*Expr
	program int // -1 for a resumption
}

// Compile returns the automaton of an expression.
func Compile(x *Expr) (*textrt.Automaton, error) {
	if x.size() >= mostInstructions {
		return nil, errTooLarge
	}
	var c compiler
	main := c.add(x)
	classes, columns := c.classes()
	if len(columns) > 1<<16 {
		return nil, errTooLarge
	}
	width := max(len(columns), 4) // a question takes four
	all, first := make([][]automaton.State, len(c.programs)), make([]int, len(c.programs))
	count := 1 // row 0 is the dead state of all
	for i, program := range c.programs {
		if all[i] = automaton.Determinize(program, automaton.First, columns, min(mostStates, mostMoves/width)-count); all[i] == nil {
			return nil, errTooLarge
		}
		first[i], count = count, count+len(all[i])-1
	}
	code := func(program, number int) uint32 {
		if number == automaton.Dead {
			return 0
		}
		code := uint32((first[program]+number-automaton.Start)*width) << textrt.StateBits
		if state := all[program][number]; state.Asks != 0 {
			return code | textrt.Asks
		} else if state.Accepts {
			return code | textrt.Accepts
		}
		return code
	}
	rows := make([]uint32, width, count*width)
	for program, states := range all {
		for _, state := range states[automaton.Start:] {
			var row []uint32
			for _, next := range state.Next {
				row = append(row, code(program, next))
			}
			if state.Asks != 0 {
				question, start := c.looks[state.Asks-1], uint32(textrt.AtResumption)
				if question.program >= 0 {
					start = code(question.program, automaton.Start)
				}
				row = append([]uint32{start, uint32(question.back)}, row...)
				if question.negated { // the answer that lets the match go on is that it is not there
					row[2], row[3] = row[3], row[2]
				}
			}
			rows = append(append(rows, row...), make([]uint32, width-len(row))...)
		}
	}
	return &textrt.Automaton{Classes: classes, Rows: tables.Numbers(rows), Start: code(main, automaton.Start)}, nil
}

// add compiles an expression, and returns the index of its program.
func (c *compiler) add(x *Expr) int {
	program, err := syntax.Compile(c.tree(x).Simplify())
	if err != nil {
		panic(err) // it has no way to fail
	}
	c.programs = append(c.programs, program)
	return len(c.programs) - 1
}

func (c *compiler) tree(x *Expr) *syntax.Regexp {
	tree := &syntax.Regexp{Op: x.op, Min: x.min, Max: x.max}
	if x.op == syntax.OpCapture {
		question := look{x, -1}
		if len(x.parts) > 0 {
			question.program = c.add(x.parts[0])
		}
		c.looks = append(c.looks, question)
		tree.Cap, tree.Sub = len(c.looks), []*syntax.Regexp{{Op: syntax.OpEmptyMatch}}
		return tree
	}
	if x.op == syntax.OpCharClass && !slices.ContainsFunc(c.sets, func(set chars.Set) bool { return slices.Equal(set, x.set) }) {
		c.sets = append(c.sets, x.set)
	}
	for _, r := range x.set {
		tree.Rune = append(tree.Rune, r.First, r.Last)
	}
	if x.lazy {
		tree.Flags = syntax.NonGreedy
	}
	for _, part := range x.parts {
		tree.Sub = append(tree.Sub, c.tree(part))
	}
	return tree
}

// classes groups the characters that no set tells apart, and returns one of each class.
func (c *compiler) classes() (textrt.RuneTable, []rune) {
	bounds := []rune{0, unicode.MaxRune + 1}
	for _, set := range c.sets {
		for _, r := range set {
			bounds = append(bounds, r.First, r.Last+1)
		}
	}
	slices.Sort(bounds)
	bounds = slices.Compact(bounds)
	classes, numbers := new(tables.Runes), map[textrt.Table]uint16{}
	var columns []rune
	member := make([]bool, len(c.sets))
	for i, first := range bounds[:len(bounds)-1] {
		for j, set := range c.sets {
			member[j] = set.Has(first)
		}
		number, known := numbers[tables.Bits(member)]
		if !known {
			number, columns = uint16(len(columns)), append(columns, first)
			numbers[tables.Bits(member)] = number
		}
		for r := first; r < bounds[i+1]; r++ {
			classes[r] = number
		}
	}
	return classes.Table(), columns
}
