package compile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/vec/emit"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/pipeline"
)

// Options holds the flags that the commands share, and what only tools set.
type Options struct {
	frontend.Options
	Level int // -O
	// Precision is 32, 16 or 8; 0 stands for 32.
	Precision int
	Batch     bool // the package lets many callers share a run
	Disable   []string
	Renames   map[string]string
	Images    map[string]string // the options of --image, by input
	Targets   []string
	External  bool
	// Swappable is External with code that does not depend on the weights' values.
	Swappable bool
	DumpIR    []string // names of passes, LowerStage or "all"
	Dump      io.Writer
	VerifyIR  bool
	// MaxRewrites, if above 0, stops optimising after that many rewrites.
	MaxRewrites int
	PassTimes   io.Writer // if set, gets a line for each pass

	Package  string             // "model" if empty
	Graph    string             // the name of the model among those of a package; "" for the only one
	Progress func(stage string) // if set, told of each stage as it starts
	SelfTest *codegen.SelfTest  // may be nil
	// Profile, Instrument and FileBytes are as in codegen.Options.
	Profile, Instrument bool
	FileBytes           int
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

// flags spells out, on one line, the options that shape a package.
func (o Options) flags() string {
	words := []string{"-O" + strconv.Itoa(o.Level)}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if quoted := strconv.QuoteToASCII(value); strings.ContainsAny(quoted, `\ `) {
				value = quoted
			}
			words = append(words, "--"+flag, value)
		}
	}
	if bits := o.Rounding(); bits != 0 {
		add("precision", strconv.Itoa(bits))
	}
	if o.Batch {
		words = append(words, "--batch")
	}
	add("dim", pairs(o.Dims, strconv.Itoa)...)
	add("shape", pairs(o.Shapes, func(shape []string) string { return strings.Join(shape, ",") })...)
	add("const", pairs(o.Consts, strings.Clone)...)
	add("image", pairs(o.Images, strings.Clone)...)
	add("custom-op", pairs(o.CustomOps, strings.Clone)...)
	add("output", o.Outputs...)
	add("channels-last", slices.Sorted(slices.Values(o.ChannelsLast))...)
	add("rename", pairs(o.Renames, strings.Clone)...)
	for _, state := range o.States {
		add("state", state[0]+"="+state[1])
	}
	for _, state := range o.StatesOnce {
		add("state-once", state[0]+"="+state[1])
	}
	add("last", slices.Sorted(slices.Values(o.Last))...)
	add("disable-pass", slices.Sorted(slices.Values(o.Disable))...)
	if o.MaxRewrites > 0 {
		add("max-rewrites", strconv.Itoa(o.MaxRewrites))
	}
	if len(o.Targets) > 0 {
		add("target", strings.Join(slices.Sorted(slices.Values(o.Targets)), ","))
	}
	if o.Swappable {
		add("weights", "swappable")
	} else if o.External {
		add("weights", "external")
	}
	if o.SelfTest != nil {
		words = append(words, "--with-test")
	}
	return strings.Join(words, " ")
}

func pairs[V any](m map[string]V, format func(V) string) []string {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		texts = append(texts, key+"="+format(m[key]))
	}
	return texts
}
