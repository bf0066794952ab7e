package pattern

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/onnxc/onnxc/tokenizer/chars"
)

var (
	posixClass = regexp.MustCompile(`^\[:(\^?)(\w+):\]`)
	property   = regexp.MustCompile(`^([pP])\{(\^?)([^}]*)\}`)
	codePoint  = regexp.MustCompile(`^(?:x\{([[:xdigit:]]{1,8})\}|x([0-7][[:xdigit:]])|u([[:xdigit:]]{4}))`)
	octal      = regexp.MustCompile(`^(?:0[0-7]{0,2}|1[0-7]{2})`)
)

// class reads what follows an opening bracket.
func (p *parser) class(f flags) chars.Set {
	defer p.enter()()
	negated := p.take("^")
	all, operand := chars.Any, chars.Set(nil)
	for first := true; p.err == nil && (first || !p.take("]")); first = false {
		if groups := p.match(posixClass); groups != nil {
			operand = append(operand, p.property(strings.Replace(groups[2], "punct", "XPosixPunct", 1), groups[1] != "")...)
		} else if p.take("[") {
			operand = append(operand, p.class(flags{})...)
		} else if p.take("&&") {
			all, operand = all.And(chars.Union(operand)), nil
		} else {
			operand = append(operand, p.span()...)
		}
	}
	if all = all.And(chars.Union(operand)); f.ignoreCase {
		all = all.Folded()
	}
	if negated {
		return all.Not()
	}
	return all
}

// span reads a member of a class, or a range.
func (p *parser) span() chars.Set {
	first, isCharacter := p.member()
	if !isCharacter || strings.HasPrefix(p.rest, "-]") || strings.HasPrefix(p.rest, "-&&") || !p.take("-") {
		return first
	}
	last, isCharacter := p.member()
	if !isCharacter || last[0].First < first[0].First {
		p.failf("a range in a class has no proper end")
		return nil
	}
	return chars.Set{{First: first[0].First, Last: last[0].First}}
}

// member reads a character, or an escape that stands for a set.
func (p *parser) member() (set chars.Set, isCharacter bool) {
	one := func(r rune) (chars.Set, bool) { return chars.Set{{First: r, Last: r}}, true }
	number := func(digits string, base int) (chars.Set, bool) {
		code, _ := strconv.ParseUint(digits, base, 32)
		if code > unicode.MaxRune {
			p.failf("%#x is no character", code)
			return nil, false
		}
		return one(rune(code))
	}
	if !p.take(`\`) {
		return one(p.character())
	}
	if groups := p.match(property); groups != nil {
		return p.property(groups[3], (groups[1] == "P") != (groups[2] == "^")), false
	}
	if groups := p.match(codePoint); groups != nil {
		return number(strings.Join(groups[1:], ""), 16)
	}
	if groups := p.match(octal); groups != nil {
		return number(groups[0], 8)
	}
	r := p.character()
	if i := strings.IndexRune("tnrfvaeb", r); i >= 0 {
		return one(rune("\t\n\r\f\v\a\x1b\b"[i]))
	}
	if i := strings.IndexRune("sdwhSDWH", r); i >= 0 {
		return p.property([]string{"Space", "Digit", "Word", "XDigit"}[i%4], i >= 4), false
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		p.lacks(`the escape \` + string(r))
	}
	return one(r)
}

func (p *parser) property(name string, negated bool) chars.Set {
	set, ok := chars.Property(name)
	if !ok {
		p.lacks("the property " + strconv.Quote(name))
	}
	if negated {
		return set.Not()
	}
	return set
}
