package compile

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/outline"
)

// seal returns the model to lower when weights are swappable: the graph's outline, filled with the
// model's weights. A new package takes the outline from the model itself, so both go the same way.
func (g *graph) seal(model *onnx.Model) (_ *onnx.Model, err error) {
	if g.outline == nil {
		g.outline, err = outline.Of(model, g.options.Options)
		if err != nil {
			return nil, err
		}
	}
	filled, err := outline.Fill(g.outline, model, g.options.Options, g.options.Graph)
	if err != nil {
		return nil, err
	}
	g.digest = filled.Digest
	return filled.Model, nil
}

// identityOf returns what every file of weights for these graphs has in its header. It depends
// on no weight's value and on no name inside a model.
func identityOf(graphs []graph) string {
	var structures, flags strings.Builder
	for _, g := range graphs {
		g.options.SelfTest = nil
		fmt.Fprintf(&structures, "%s %x\n", g.options.Graph, g.digest)
		fmt.Fprintln(&flags, g.options.flags())
	}
	structure, flagged := sha256.Sum256([]byte(structures.String())), sha256.Sum256([]byte(flags.String()))
	all := sha256.Sum256(fmt.Appendf(nil, "%x %x %x", structure, flagged, graphs[0].plan.Digest()))
	return fmt.Sprintf("%.12x (graph %.6x, flags %.6x, onnxc %.16s)", all, structure, flagged, Version)
}

// describeSwappable returns what codegen needs to know of these graphs, or nil if their weights are not swappable.
func describeSwappable(graphs []graph) (*codegen.Swappable, error) {
	if !graphs[0].options.Swappable {
		return nil, nil
	}
	identity := identityOf(graphs)
	data, err := newRecord(graphs, identity).marshal()
	return &codegen.Swappable{Identity: identity, Record: data}, err
}
