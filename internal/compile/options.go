package compile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/vec/emit"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/pipeline"
)

// Options holds what Flags set, and what only tools do. Its JSON is what a package with swappable
// weights records of a graph, so those names must stay.
type Options struct {
	Graph string `json:"Name,omitempty"` // the name of the model among those of a package; "" for the only one
	frontend.Options
	Level       int               `json:",omitempty"`
	Precision   int               `json:",omitempty"` // 32, 16 or 8; 0 stands for 32
	Batch       bool              `json:",omitempty"`
	Disable     []string          `json:",omitempty"`
	Renames     map[string]string `json:",omitempty"`
	Images      map[string]string `json:",omitempty"` // the options of --image, by input
	Targets     []string          `json:",omitempty"`
	MaxRewrites int               `json:",omitempty"` // 0 is no limit

	External  bool `json:"-"`
	Swappable bool `json:"-"` // External, with code that does not depend on the weights' values

	DumpIR    []string           `json:"-"` // names of passes, LowerStage or "all"
	Dump      io.Writer          `json:"-"`
	VerifyIR  bool               `json:"-"`
	PassTimes io.Writer          `json:"-"` // if set, gets a line for each pass
	Progress  func(stage string) `json:"-"` // if set, told of each stage as it starts

	Package  string            `json:"-"` // "model" if empty
	SelfTest *codegen.SelfTest `json:"-"` // may be nil
	// Profile, Instrument and FileBytes are as in codegen.Options.
	Profile, Instrument bool `json:"-"`
	FileBytes           int  `json:"-"`
}

// Validate returns an error for options that are wrong whatever the model.
func (o Options) Validate() error {
	if o.Level < 0 || o.Level > 2 {
		return fmt.Errorf("-O %d: the levels are 0, 1 and 2", o.Level)
	}
	if !slices.Contains([]int{0, 8, 16, 32}, o.Precision) {
		return fmt.Errorf("--precision %d: want 32, 16 or 8", o.Precision)
	}
	if o.MaxRewrites < 0 {
		return fmt.Errorf("--max-rewrites %d: want at least 1, or 0 for no limit", o.MaxRewrites)
	}
	for _, name := range o.Disable {
		if err := pipeline.Check(name); err != nil {
			return fmt.Errorf("--disable-pass: %w", err)
		}
	}
	for _, name := range o.DumpIR {
		if err := pipeline.Check(name); err != nil && name != "all" && name != LowerStage {
			return fmt.Errorf("--dump-ir: %w; %s and all work too", err, LowerStage)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Images)) {
		if err := codegen.CheckImageOptions(o.Images[name]); err != nil {
			return fmt.Errorf("--image %s: %w", name, err)
		}
	}
	if o.SelfTest != nil && len(o.Images) > 0 {
		return errors.New("--with-test has tensors, and no pictures for --image")
	}
	if err := o.CheckCustomOps(); err != nil {
		return err
	}
	if o.SelfTest != nil && len(o.CustomOps) > 0 {
		return errors.New("--with-test has no function to call for --custom-op")
	}
	if _, err := emit.ParseTargets(o.Targets); err != nil {
		return err
	}
	return codegen.CheckPackageName(cmp.Or(o.Package, "model"))
}

// Rounding returns the bits to which products may round their factors, or 0.
func (o Options) Rounding() int {
	if o.Precision == 32 {
		return 0
	}
	return o.Precision
}
