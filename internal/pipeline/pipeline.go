// Package pipeline optimises a program. Its one table orders the rewrites of package passes
// and the recognisers of package choose.
package pipeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/onnxc/onnxc/ir"
)

// Options chooses passes.
type Options struct {
	Level   int
	Disable []string
	// Precision is as in ir.Program.
	Precision int
	Verify    bool // checks the IR after each pass
	// Budget, if set, stops the pipeline once it is spent.
	Budget *ir.Budget
	// Timed, if set, is told what each pass took, and how many rewrites it made.
	Timed func(pass string, elapsed time.Duration, rewrites int)
	// After, if set, sees the program after each pass, and may stop the pipeline.
	After func(pass string, p *ir.Program) error
}

// Names lists the passes in the order in which they first run.
func Names() []string {
	var names []string
	for _, p := range table {
		if !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
	}
	return names
}

// Check returns an error unless there is a pass of this name.
func Check(name string) error {
	if !slices.Contains(Names(), name) {
		return fmt.Errorf("there is no pass %q; the passes are %s", name, strings.Join(Names(), ", "))
	}
	return nil
}

// Run optimises one program in place.
func Run(program *ir.Program, options Options) error {
	_, err := RunAll([]*ir.Program{program}, []Options{options})
	return err
}

// RunAll optimises the programs of one package, each by its own options. All finish a pass
// before any starts the next. With an error, it returns the index of the program concerned.
func RunAll(programs []*ir.Program, options []Options) (int, error) {
	for i := range programs {
		for _, name := range options[i].Disable {
			if err := Check(name); err != nil {
				return i, err
			}
		}
	}
	for _, p := range table {
		for i, program := range programs {
			if err := p.runOn(program, slices.Concat(programs[:i], programs[i+1:]), options[i]); err != nil {
				return i, err
			}
		}
	}
	return 0, nil
}

func (p pass) runOn(program *ir.Program, others []*ir.Program, options Options) error {
	budget := cmp.Or(options.Budget, &ir.Budget{Limit: math.MaxInt})
	if !p.levels.include(options.Level) || slices.Contains(options.Disable, p.name) || budget.IsSpent() {
		return nil
	}
	start, usedBefore := time.Now(), budget.Used
	for _, version := range program.Versions() {
		version.Budget, version.Precision = budget, options.Precision
		err := ir.Catch(func() { p.run(version, others) })
		version.Budget = nil
		if err == nil && options.Verify {
			err = ir.Verify(version)
		}
		if err != nil {
			return fmt.Errorf("pass %s: %w; --disable-pass %s leaves it out", p.name, err, p.name)
		}
	}
	if options.Timed != nil {
		options.Timed(p.name, time.Since(start), budget.Used-usedBefore)
	}
	if options.After == nil {
		return nil
	}
	return options.After(p.name, program)
}
