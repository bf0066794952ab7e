package prune

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// standIns are the declarations of rt that generated code makes for itself.
var standIns = []string{"rtInputCount", "rtSizes", "rtInstrumented"}

// Part is the reached declarations that share a build constraint.
type Part struct {
	Constraint string // "" for none
	Source     string // imports and declarations, not yet formatted
}

// Selection is the declarations that a package has been given so far.
type Selection struct {
	*index
	reached  map[*declaration]bool
	taken    map[*declaration]bool // those that Take has returned
	named    map[string]bool       // package-level names in use
	selected map[string]bool       // names of methods that may be called
}

// SelectionOf returns an empty selection from the Go files in the folders of source.
func SelectionOf(source fs.FS) (*Selection, error) {
	x, err := newIndex(source)
	return x.selection(), err
}

func (x *index) selection() *Selection {
	return &Selection{index: x, reached: map[*declaration]bool{}, taken: map[*declaration]bool{}, named: map[string]bool{}, selected: map[string]bool{}}
}

// NewSelection returns an empty selection from package rt.
func NewSelection() *Selection {
	r := load().selection()
	for _, name := range standIns {
		for _, declared := range r.byName[name][0].names {
			r.named[declared] = true
		}
	}
	// The standard library calls these through interfaces, or the package exports them.
	for _, method := range []string{"Error", "Unwrap", "InvalidInput", "ToPicture", "ColorModel", "SubImage", "String", "Len", "Less", "Swap", "Push", "Pop"} {
		r.choose(method)
	}
	return r
}

// Take returns, in order of constraint, the named declarations and what they and the Go
// sources need, but for those taken before.
func (r *Selection) Take(sources [][]byte, names ...string) []Part {
	for _, name := range names {
		r.use(name)
	}
	for _, source := range sources {
		r.scan(source)
	}
	byConstraint := map[string][]*declaration{}
	for _, d := range r.all {
		if r.reached[d] && !r.taken[d] {
			r.taken[d] = true
			byConstraint[d.constraint] = append(byConstraint[d.constraint], d)
		}
	}
	var parts []Part
	for _, constraint := range slices.Sorted(maps.Keys(byConstraint)) {
		parts = append(parts, Part{constraint, join(byConstraint[constraint])})
	}
	return parts
}

// scan follows the methods that generated code calls, and the names that can only be rt's.
func (r *Selection) scan(source []byte) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for previous := token.ILLEGAL; previous != token.EOF; {
		_, kind, text := s.Scan()
		switch {
		case kind == token.IDENT && previous == token.PERIOD:
			r.choose(text)
		case kind == token.IDENT && strings.HasPrefix(text, "rt"):
			r.use(text)
		}
		previous = kind
	}
}

func (r *Selection) use(name string) {
	if r.named[name] {
		return
	}
	r.named[name] = true
	for _, d := range r.byName[name] {
		r.include(d)
	}
	for _, d := range r.all {
		if d.receiver == name && r.selected[d.names[0]] {
			r.include(d)
		}
	}
}

// choose notes that methods of this name may be called.
func (r *Selection) choose(method string) {
	if r.selected[method] {
		return
	}
	r.selected[method] = true
	for _, d := range r.methods[method] {
		if r.named[d.receiver] {
			r.include(d)
		}
	}
}

func (r *Selection) include(d *declaration) {
	if r.reached[d] {
		return
	}
	r.reached[d] = true
	for _, name := range d.uses {
		r.use(name)
	}
	for _, method := range d.selects {
		r.choose(method)
	}
}

func join(declarations []*declaration) string {
	var imports, texts []string
	for _, d := range declarations {
		texts = append(texts, d.text)
		for _, imported := range d.imports {
			imports = append(imports, strconv.Quote(imported))
		}
	}
	slices.Sort(imports)
	return "import (\n" + strings.Join(slices.Compact(imports), "\n") + "\n)\n\n" + strings.Join(texts, "\n\n") + "\n"
}
