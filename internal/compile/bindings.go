package compile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Binding converts between a flag's arguments and Options.
type Binding struct {
	Syntax  Syntax
	Default string   // of a Number or a Word
	Choices []string // for shell completion; nil if they are open
	// Set takes at least one argument. Its error reads on from the flag's name.
	Set func(o *Options, args []string) error
	// Args is the inverse of Set. It gives nothing for the default.
	Args func(o Options) []string
}

// Syntax is how a flag is written on a command line.
type Syntax int

// The syntaxes.
const (
	Switch   Syntax = iota // no argument
	Number                 // one integer
	Word                   // one of Choices
	Repeated               // the flag again for each argument, which may hold commas
	List                   // the same, or several arguments with commas between them
)

func toggle(field func(*Options) *bool) Binding {
	return Binding{
		Syntax: Switch,
		Set: func(o *Options, args []string) (err error) {
			*field(o), err = strconv.ParseBool(args[0])
			return err
		},
		Args: func(o Options) []string { return unless("false", strconv.FormatBool(*field(&o))) },
	}
}

func number(field func(*Options) *int, byDefault int, choices ...string) Binding {
	return Binding{
		Syntax: Number, Default: strconv.Itoa(byDefault), Choices: choices,
		Set: func(o *Options, args []string) (err error) {
			*field(o), err = strconv.Atoi(args[0])
			return err
		},
		Args: func(o Options) []string { return unless(strconv.Itoa(byDefault), strconv.Itoa(*field(&o))) },
	}
}

// precision is a number whose default has two spellings in Options.
func precision() Binding {
	b := number(func(o *Options) *int { return &o.Precision }, 32, "32", "16", "8")
	b.Args = func(o Options) []string { return unless("0", strconv.Itoa(o.Rounding())) }
	return b
}

func weightsPlace() Binding {
	choices := []string{"embed", "external", "swappable"}
	return Binding{
		Syntax: Word, Default: "embed", Choices: choices,
		Set: func(o *Options, args []string) error {
			if !slices.Contains(choices, args[0]) {
				return fmt.Errorf(" %s: the choices are embed, external and swappable", args[0])
			}
			o.External, o.Swappable = args[0] == "external", args[0] == "swappable"
			return nil
		},
		Args: func(o Options) []string {
			switch {
			case o.Swappable:
				return []string{"swappable"}
			case o.External:
				return []string{"external"}
			}
			return nil
		},
	}
}

func unless(byDefault, arg string) []string {
	if arg == byDefault {
		return nil
	}
	return []string{arg}
}

// sequence binds names whose order matters.
func sequence(field func(*Options) *[]string) Binding {
	return Binding{
		Syntax: Repeated,
		Set: func(o *Options, args []string) error {
			*field(o) = args
			return nil
		},
		Args: func(o Options) []string { return *field(&o) },
	}
}

// set binds names whose order does not matter, so a package records them sorted.
func set(field func(*Options) *[]string, syntax Syntax, choices ...string) Binding {
	b := sequence(field)
	b.Syntax, b.Choices = syntax, choices
	b.Args = func(o Options) []string { return slices.Sorted(slices.Values(*field(&o))) }
	return b
}

// pairs binds IN=OUT arguments, in order.
func pairs(field func(*Options) *[][2]string) Binding {
	return Binding{
		Syntax: Repeated,
		Set: func(o *Options, args []string) error {
			for _, arg := range args {
				in, out, _ := strings.Cut(arg, "=")
				*field(o) = append(*field(o), [2]string{in, out})
			}
			_, err := stateValue.parseAll(args)
			return err
		},
		Args: func(o Options) (args []string) {
			for _, pair := range *field(&o) {
				args = append(args, pair[0]+"="+pair[1])
			}
			return args
		},
	}
}

// assignments binds NAME=VALUE arguments.
func assignments[V any](field func(*Options) *map[string]V, value assignedValue[V]) Binding {
	return Binding{
		Syntax: Repeated,
		Set: func(o *Options, args []string) (err error) {
			*field(o), err = value.parseAll(args)
			return err
		},
		Args: func(o Options) (args []string) {
			values := *field(&o)
			for _, name := range slices.Sorted(maps.Keys(values)) {
				args = append(args, name+"="+value.format(values[name]))
			}
			return args
		},
	}
}

// assignedValue describes the VALUE of NAME=VALUE.
type assignedValue[V any] struct {
	form     string // of the whole argument, for errors
	parse    func(string) (V, bool)
	format   func(V) string
	optional bool // NAME alone stands for NAME=
	plain    bool // it never holds "=", so the name may
}

var (
	sizeValue     = assignedValue[int]{form: "NAME=N, with N at least 0", parse: parseSize, format: strconv.Itoa, plain: true}
	shapeValue    = assignedValue[[]string]{form: "INPUT=1,3,224,224", parse: parseShape, format: formatShape, plain: true}
	constValue    = assignedValue[string]{form: "INPUT=VALUE", parse: anyText, format: strings.Clone}
	imageValue    = assignedValue[string]{form: "INPUT[=OPTION,...]", parse: anyText, format: strings.Clone, optional: true}
	customOpValue = assignedValue[string]{form: "DOMAIN.OP=OUTPUT,...", parse: someText, format: strings.Clone}
	fieldValue    = assignedValue[string]{form: "NAME=Field", parse: someText, format: strings.Clone, plain: true}
	stateValue    = assignedValue[string]{form: "IN=OUT", parse: someText}
)

func (a assignedValue[V]) parseAll(args []string) (map[string]V, error) {
	values := map[string]V{}
	for _, arg := range args {
		name, text, assigned := strings.Cut(arg, "=")
		if at := strings.LastIndex(arg, "="); assigned && a.plain {
			name, text = arg[:at], arg[at+1:]
		}
		value, valid := a.parse(text)
		if !assigned && !a.optional || !valid || name == "" {
			return nil, fmt.Errorf(" %s: want %s", arg, a.form)
		}
		if _, repeated := values[name]; repeated {
			return nil, fmt.Errorf(": %q is given twice", name)
		}
		values[name] = value
	}
	return values, nil
}

// ParseFiles reads NAME=FILE arguments. Its error reads on from the flag's name.
func ParseFiles(args []string) (map[string]string, error) {
	return assignedValue[string]{form: "NAME=FILE", parse: someText}.parseAll(args)
}

func anyText(text string) (string, bool)  { return text, true }
func someText(text string) (string, bool) { return text, text != "" }

func parseSize(text string) (int, bool) {
	n, err := strconv.Atoi(text)
	return n, err == nil && n >= 0
}

func parseShape(text string) ([]string, bool) {
	entries := []string{}
	text = strings.Trim(text, "[] ")
	if text == "" {
		return entries, true
	}
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			return nil, false
		}
		entries = append(entries, entry)
	}
	return entries, true
}

func formatShape(shape []string) string { return strings.Join(shape, ",") }
