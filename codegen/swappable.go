package codegen

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/rt/engine"
)

// GraphFile is what a package with swappable weights keeps of its graphs, for making more weights.
const GraphFile = pkgdir.GraphFile

// Swappable describes weights that others may replace.
type Swappable struct {
	Identity string // the same for all that may
	Record   []byte // the contents of GraphFile
}

// Source is the model behind one graph.
type Source struct{ Graph, Hash string }

// sourceHash returns the hash of a package's one model, or else one of all its graphs.
func sourceHash(sources []Source) string {
	if len(sources) == 1 {
		return sources[0].Hash
	}
	var hashes []byte
	for _, source := range sources {
		hashes = fmt.Appendf(hashes, "%s=%s\n", source.Graph, source.Hash)
	}
	return fmt.Sprintf("%x", sha256.Sum256(hashes))
}

// SwappableWeights returns the file of weights that a package with this plan and identity would have.
func SwappableWeights(p *plan.Plan, identity string, sources []Source) pkgdir.File {
	l := layOutWeights(p, Options{Swappable: &Swappable{Identity: identity}})
	l.seal(nil, engine.Info{SourceHash: sourceHash(sources)})
	return l.files()[0]
}

// sealSwappable ends the one segment with the hash of its source, and gives it the layout's identity.
func (l *weightLayout) sealSwappable(info engine.Info) {
	s, hash := l.segments[0], make([]byte, engine.SourceHashBytes)
	copy(hash, cmp.Or(info.SourceHash, "unknown"))
	s.add(hash)
	s.Identity = l.swappable.Identity
	s.writeHeader()
}

const weightsHashDoc = "WeightsHash tells which weights the Model has: it is the SourceHash of the model that they come from."

func weightsHashFunc() jen.Code {
	return jen.Func().Params(modelParam()).Id("WeightsHash").Params().String().Block(jen.Return(jen.Id("m").Dot("engine").Dot("WeightsHash").Call()))
}
