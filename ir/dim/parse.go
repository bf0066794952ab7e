package dim

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The limits of Parse, which keep its work proportional to its input.
const (
	maxParseDepth = 16
	maxParseTerms = 256
	maxParseID    = 1 << 20
)

// Parse reads the expression that text starts with, in the form that String writes, and
// returns what follows it. A space ends the expression, except after a comma.
func Parse(text string) (d Dim, rest string, err error) {
	p := &parser{rest: text}
	d = p.sum(0)
	return d, p.rest, p.err
}

type parser struct {
	rest string
	err  error // the first one
}

func (p *parser) fail(err error) Dim {
	if p.err == nil {
		p.err = err
	}
	return Zero
}

func (p *parser) accept(prefix string) bool {
	if p.err != nil || !strings.HasPrefix(p.rest, prefix) {
		return false
	}
	p.rest = p.rest[len(prefix):]
	return true
}

func (p *parser) sum(depth int) Dim {
	if depth > maxParseDepth {
		return p.fail(errors.New("a dim is nested too deeply"))
	}
	sum := Zero
	for first := true; ; first = false {
		product := One
		if p.accept("-") {
			product = Of(-1)
		} else if !first && !p.accept("+") {
			return sum
		}
		for more := true; more; more = p.accept("*") {
			product = p.bounded(product.Mul(p.factor(depth)))
		}
		sum = p.bounded(sum.Add(product))
	}
}

func (p *parser) bounded(d Dim) Dim {
	if terms := d.Terms(); len(terms) > maxParseTerms || len(terms) > 0 && len(terms[0].Atoms) > maxParseTerms {
		return p.fail(errors.New("a dim has too many terms"))
	}
	return d
}

func (p *parser) factor(depth int) Dim {
	for kind, name := range functionNames {
		if !p.accept(name + "(") {
			continue
		}
		args := []Dim{p.sum(depth + 1)}
		for p.accept(", ") || p.accept(",") {
			args = append(args, p.sum(depth+1))
		}
		want := 2
		if kind == KindPositive || kind == KindIsZero || kind == KindGroup {
			want = 1
		}
		if !p.accept(")") || len(args) != want && kind != KindBroadcast {
			return p.fail(fmt.Errorf("%s takes %d arguments in parentheses", name, want))
		}
		return Apply(kind, args...)
	}
	var symbol func(id int) Dim
	if p.accept("n") {
		symbol = Size
	} else if p.accept("s") {
		symbol = Signed
	}
	digits := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "0123456789"))]
	// The least int64 is written as the negation of 1<<63.
	number, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || number > 1<<63 || symbol != nil && number > maxParseID || !p.accept(digits) {
		return p.fail(errors.New("expected a number, a symbol or a function of dims"))
	}
	if symbol != nil {
		return symbol(int(number))
	}
	return Of(int64(number))
}
