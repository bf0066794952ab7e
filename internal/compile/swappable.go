package compile

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/outline"
	"github.com/onnxc/onnxc/ir"
)

// sealedGraph is one graph of a package whose weights are swappable.
type sealedGraph struct {
	options Options
	outline []byte
	digest  ir.Digest
}

// seal returns the model to lower. If its weights are swappable, that is its own outline, filled
// as Weights will fill it from other models.
func (o Options) seal(model *onnx.Model) (*onnx.Model, sealedGraph, error) {
	if !o.Swappable {
		return model, sealedGraph{}, nil
	}
	drawn, err := outline.Of(model, o.Options)
	if err != nil {
		return nil, sealedGraph{}, err
	}
	return o.fill(drawn, model)
}

func (o Options) fill(drawn []byte, model *onnx.Model) (*onnx.Model, sealedGraph, error) {
	filled, err := outline.Fill(drawn, model, o.Options, o.Graph)
	if err != nil {
		return nil, sealedGraph{}, err
	}
	return filled.Model, sealedGraph{o, drawn, filled.Digest}, nil
}

// identityOf returns what every file of weights for these graphs has in its header. It depends
// on no weight's value and on no name inside a model.
func identityOf(graphs []sealedGraph, shared *plan.Shared) string {
	var structures, flags strings.Builder
	for _, g := range graphs {
		g.options.SelfTest = nil
		fmt.Fprintf(&structures, "%s %x\n", g.options.Graph, g.digest)
		fmt.Fprintln(&flags, g.options.flags())
	}
	structure, flagged := sha256.Sum256([]byte(structures.String())), sha256.Sum256([]byte(flags.String()))
	all := sha256.Sum256(fmt.Appendf(nil, "%x %x %x", structure, flagged, shared.Digest()))
	return fmt.Sprintf("%.12x (graph %.6x, flags %.6x, onnxc %.16s)", all, structure, flagged, Version)
}

// describeSwappable returns what codegen needs to know of these graphs, or nil if their weights are not swappable.
func describeSwappable(graphs []sealedGraph, shared *plan.Shared) (*codegen.Swappable, error) {
	if !graphs[0].options.Swappable {
		return nil, nil
	}
	identity := identityOf(graphs, shared)
	data, err := newRecord(graphs, identity).marshal()
	return &codegen.Swappable{Identity: identity, Record: data}, err
}
