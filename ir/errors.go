package ir

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/onnxc/onnxc/ir/dim"
)

// TypeError is what a Builder panics with when the operands do not fit an operation.
// Catch turns it into an error.
type TypeError struct {
	Message string
	Unmet   bool // a requirement on sizes or rank is false, so no implementation could run the operation

	format string
	args   []any
}

func (e *TypeError) Error() string { return e.Message }

// Failf abandons building with a TypeError.
func Failf(format string, args ...any) {
	panic(&TypeError{Message: fmt.Sprintf(format, args...), format: format, args: args})
}

// Unmetf is Failf for an Unmet requirement.
func Unmetf(format string, args ...any) {
	panic(&TypeError{Message: fmt.Sprintf(format, args...), Unmet: true, format: format, args: args})
}

// InTermsOf returns the message with the sizes in it named as a user of the program knows them.
func (e *TypeError) InTermsOf(p *Program) string {
	if e.format == "" {
		return e.Message
	}
	args, names := slices.Clone(e.args), p.symbolTexts()
	for i, arg := range args {
		switch arg := arg.(type) {
		case dim.Dim:
			args[i] = arg.Format(names)
		case []dim.Dim:
			sizes := make([]string, len(arg))
			for axis, size := range arg {
				sizes[axis] = size.Format(names)
			}
			args[i] = sizes
		case Type:
			args[i] = arg.Elem.String() + dim.FormatShape(arg.Shape, names)
		}
	}
	return fmt.Sprintf(e.format, args...)
}

// symbolTexts names each symbol as the model does, or else as an input's axis, or else "?".
func (p *Program) symbolTexts() map[int]string {
	texts, params := map[int]string{}, p.Body.Params
	for _, port := range p.Inputs {
		own := params[:min(port.Width(), len(params))]
		params = params[len(own):]
		for _, param := range own {
			for axis, size := range param.Shape {
				if id, ok := size.Symbol(); ok && texts[id] == "" {
					texts[id] = fmt.Sprintf("%s[%d]", port.Name, axis)
				}
			}
		}
	}
	for id := range p.Symbols {
		quoted := strconv.Quote(cmp.Or(p.SymbolNames[id], texts[id], "?"))
		texts[id] = quoted[1 : len(quoted)-1]
	}
	return texts
}

// Catch runs build and returns the TypeError that ended it, if any.
func Catch(build func()) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case *TypeError:
			err = p
		default:
			panic(p)
		}
	}()
	build()
	return nil
}
