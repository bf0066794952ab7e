package pattern

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/onnxc/onnxc/tokenizer/chars"
)

// The limits of a pattern's text.
const (
	mostBytes = 1 << 15
	mostDepth = 100
)

// flags are the options that (?i) and (?m) set.
type flags struct{ ignoreCase, dotAll bool }

// parser goes on after an error, at the end of the text.
type parser struct {
	rest  string
	depth int
	err   error
}

// Parse reads a regular expression in Oniguruma's default syntax, which is Ruby's.
func Parse(text string) (*Expr, error) {
	if len(text) > mostBytes {
		return nil, errTooLarge
	}
	p := parser{rest: text}
	x := p.alternatives(flags{})
	if p.rest != "" {
		p.failf("a ) closes nothing")
	}
	return x, p.err
}

func (p *parser) failf(format string, args ...any) {
	if p.rest = ""; p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

func (p *parser) lacks(what string) { p.failf("%s is not supported", what) }

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// match takes what a regular expression matches at the start, and returns its groups, or nil.
func (p *parser) match(form *regexp.Regexp) []string {
	groups := form.FindStringSubmatch(p.rest)
	if groups != nil {
		p.rest = p.rest[len(groups[0]):]
	}
	return groups
}

func (p *parser) character() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	if p.rest = p.rest[size:]; size == 0 {
		p.failf("it ends too soon")
	}
	return r
}

// enter counts a level of nesting, and returns what ends it.
func (p *parser) enter() (leave func()) {
	if p.depth++; p.depth > mostDepth {
		p.failf("it nests more than %d deep", mostDepth)
	}
	return func() { p.depth-- }
}

func (p *parser) alternatives(f flags) *Expr {
	defer p.enter()()
	var choices, parts []*Expr
	for p.rest != "" && p.rest[0] != ')' {
		if p.take("|") {
			choices, parts = append(choices, Sequence(parts...)), nil
		} else {
			parts = append(parts, p.repeats(p.atom(f)))
		}
	}
	return Either(append(choices, Sequence(parts...))...)
}

var quantifier = regexp.MustCompile(`^(?:([?*+])|\{(\d+)\}|\{(\d+),(\d*)\}|\{,(\d+)\})`)

func (p *parser) repeats(x *Expr) *Expr {
	number := func(digits string, otherwise int) int {
		if digits == "" {
			return otherwise
		}
		n, _ := strconv.Atoi(digits) // the greatest int, if it is more
		return min(n, mostInstructions)
	}
	for groups := p.match(quantifier); groups != nil; groups = p.match(quantifier) {
		defer p.enter()()
		sign, exactly := groups[1], groups[2]
		x = repeat(x, number(exactly+groups[3], 0), number(exactly+groups[4]+groups[5], -1))
		switch {
		case sign == "?":
			x.max = 1
		case sign == "+":
			x.min = 1
		case x.max >= 0 && x.max < x.min:
			p.lacks("the repeat " + groups[0])
		}
		if x.size() >= mostInstructions {
			p.failf("%w", errTooLarge)
		}
		// In Ruby's syntax, {n}? and {n,m}+ are each two repeats.
		if exactly == "" && p.take("?") {
			x.lazy = true
		} else if sign != "" && p.take("+") {
			x = p.atomic(x)
		}
	}
	return x
}

func (p *parser) atomic(x *Expr) *Expr {
	if same := atomic(x); same != nil {
		return same
	}
	p.lacks("an atomic group or possessive repeat whose parts vary in length")
	return x
}

func (p *parser) atom(f flags) *Expr {
	notNewline := chars.Of("\n").Not()
	if p.match(quantifier) != nil {
		p.failf("a repeat follows nothing")
	}
	switch {
	case p.take("("):
		return p.group(f)
	case p.take("["):
		return One(p.class(f))
	case p.take("."):
		if f.dotAll {
			return One(chars.Any)
		}
		return One(notNewline)
	case p.take("^"): // no line starts after the last newline
		return Either(not(behind(One(chars.Any))), Sequence(behind(One(chars.Of("\n"))), ahead(One(chars.Any))))
	case p.take("$"):
		return not(ahead(One(notNewline)))
	case p.take(`\A`):
		return not(behind(One(chars.Any)))
	case p.take(`\z`):
		return not(ahead(One(chars.Any)))
	case p.take(`\Z`):
		return not(ahead(Either(One(notNewline), repeat(One(chars.Any), 2, 2))))
	case p.take(`\G`):
		return resumption()
	case p.take(`\b`):
		return wordBoundary()
	case p.take(`\B`):
		return not(ahead(wordBoundary()))
	}
	set, isCharacter := p.member()
	if f.ignoreCase && isCharacter {
		set = set.Folded()
	}
	return One(set)
}

func wordBoundary() *Expr {
	word := One(chars.Named("Word"))
	return Either(Sequence(behind(word), not(ahead(word))), Sequence(not(behind(word)), ahead(word)))
}

var (
	options   = regexp.MustCompile(`^\?([im]*)(?:-([im]*))?([:)])`)
	groupName = regexp.MustCompile(`^\?(?:<\w+>|'\w+')`)
	comment   = regexp.MustCompile(`^\?#[^)]*`)
)

// group reads what follows an opening parenthesis.
func (p *parser) group(f flags) *Expr {
	var x *Expr
	switch set := p.match(options); {
	case set != nil:
		option := func(letter string, was bool) bool {
			return !strings.Contains(set[2], letter) && (was || strings.Contains(set[1], letter))
		}
		if x = p.alternatives(flags{option("i", f.ignoreCase), option("m", f.dotAll)}); set[3] == ")" {
			return x // they hold to the end of the group around
		}
	case p.take("?="):
		x = ahead(p.alternatives(f))
	case p.take("?!"):
		x = not(ahead(p.alternatives(f)))
	case p.take("?<="):
		x = p.behind(p.alternatives(f))
	case p.take("?<!"):
		x = not(ahead(p.behind(p.alternatives(f))))
	case p.take("?>"):
		x = p.atomic(p.alternatives(f))
	case p.match(comment) != nil:
		x = Sequence()
	case p.match(groupName) == nil && strings.HasPrefix(p.rest, "?"):
		p.lacks(fmt.Sprintf("the group (%.2s", p.rest))
		fallthrough
	default:
		x = p.alternatives(f)
	}
	if !p.take(")") {
		p.failf("a ( is not closed")
	}
	return x
}

// behind takes alternatives of different lengths, as Oniguruma does.
func (p *parser) behind(x *Expr) *Expr {
	if x.length() >= 0 {
		return behind(x)
	}
	if x.op != syntax.OpAlternate {
		p.lacks("a look-behind whose length varies")
		return x
	}
	var choices []*Expr
	for _, part := range x.parts {
		choices = append(choices, p.behind(part))
	}
	return Either(choices...)
}
