package compile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/internal/pkgdir"
)

// Destination says where a package goes.
type Destination struct {
	Dir   string // by default, a folder named after the model
	Check bool   // compare with the package there instead of writing
}

// Result describes a package that has been written or checked.
type Result struct {
	Dir, Package string
	Files        []string
	Bytes        int64
	Notes        []string // what the user should know
}

// moduleZipBytes is the most that the go command accepts in a module.
const moduleZipBytes = 500 << 20

// DefaultName returns the name of the package for a model's file.
func DefaultName(path string) string {
	return codegen.PackageName(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
}

// resolve settles the folder and the name of the package that a command makes from a file.
func (to Destination) resolve(name, path, command string) (_ *Result, err error) {
	dir := cmp.Or(to.Dir, name, DefaultName(path))
	if err := pkgdir.CheckImportable(dir); err != nil {
		return nil, err
	}
	if old, _ := pkgdir.RecordIn(dir); old.Version != "" && old.Command() != command { // writing reports a folder that cannot be read
		return nil, fmt.Errorf("%s holds a package from onnxc %s; choose another folder with -o", dir, old.Command())
	}
	if name == "" {
		if name, err = pkgdir.PackageIn(dir); err != nil {
			return nil, err
		}
	}
	if absolute, err := filepath.Abs(dir); err == nil && name == "" {
		name = codegen.PackageName(filepath.Base(absolute))
	}
	return &Result{Dir: dir, Package: name}, nil
}

// Files compiles models into one package. Options that concern all of it are the first's.
// An error about a model starts with its path.
func Files(sources []Source, to Destination) (_ *Result, err error) {
	defer Recover(&err)
	if err := CheckSources(sources); err != nil {
		return nil, err
	}
	o := sources[0].Options
	result, err := to.resolve(o.Package, sources[0].Path, "compile")
	if err != nil {
		return nil, err
	}
	sources = slices.Clone(sources)
	for i := range sources {
		sources[i].replaced = pkgdir.GeneratedIn(result.Dir)
	}
	views, err := Graphs(sources, result.Package)
	if err != nil {
		return nil, err
	}
	if !to.Check {
		o.announce("writing")
	}
	if err := to.deliver(views[0].Files, result); err != nil {
		return nil, err
	}
	for i, view := range views {
		for _, note := range graphNotes(view) {
			result.Notes = append(result.Notes, sources[i].ownNote(note))
		}
	}
	result.Notes = append(result.Notes, sizeNotes(views[0], result.Bytes, o)...)
	return result, nil
}

// deliver writes or checks a package's files, and lists them in the result.
func (to Destination) deliver(files []pkgdir.File, result *Result) error {
	if err := pkgdir.CheckClashes(result.Dir, result.Package, files); err != nil {
		return err
	}
	for _, file := range files {
		result.Files = append(result.Files, file.Name)
		result.Bytes += file.Size()
	}
	if to.Check {
		return pkgdir.Check(result.Dir, files)
	}
	return pkgdir.Write(result.Dir, files)
}

// stateFlag matches what comes before the value of a flag that a note advises.
var stateFlag = regexp.MustCompile(` --state(-once)? '?`)

// ownNote says which graph a note is about, in the flags that it advises too.
func (s Source) ownNote(note string) string {
	name := s.Options.Graph
	if name == "" {
		return note
	}
	return name + ": " + stateFlag.ReplaceAllString(note, "${0}"+name+":")
}

func graphNotes(p *codegen.Package) []string {
	var notes []string
	if note := stateNote(p); note != "" {
		notes = append(notes, note)
	}
	for _, input := range p.Inputs {
		for _, axis := range input.Unsettled {
			notes = append(notes, fmt.Sprintf("nothing shows what size axis %d of the state %q starts with; fix it with --dim or --shape, or call SetState before a stream's first step", axis, input.Name))
		}
	}
	return notes
}

func sizeNotes(p *codegen.Package, size int64, o Options) []string {
	var notes []string
	if p.External && !o.External && !o.Swappable {
		notes = append(notes, fmt.Sprintf("%d MiB of weights are more than Go can embed, so they are external: give New WithWeightsFile(%q)", p.WeightBytes>>20, codegen.WeightsFile))
	}
	if size > moduleZipBytes && p.External {
		notes = append(notes, fmt.Sprintf("the package takes %d MiB, and a Go module zip at most 500; keep %s out of the module", size>>20, codegen.WeightsFile))
	} else if size > moduleZipBytes {
		notes = append(notes, fmt.Sprintf("the package takes %d MiB, and a Go module zip at most 500; to publish it, use --weights external", size>>20))
	}
	return notes
}
