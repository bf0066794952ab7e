package engine

import "strings"

// SourceHashBytes is the room at the end of swappable weights for the SourceHash of their model, as text.
const SourceHashBytes = 64

// LoadSwappable is LoadWeights for a package that takes any weights with its layout.
func (e *Engine) LoadSwappable(blob *Blob) error {
	err := e.loadWeights(blob, func(name, problem string) error {
		return e.Error(nil, name+" "+problem+whyOther(problem, blob.Identity)+"; the code needs "+blob.describe()+"; onnxc weights makes such a file")
	})
	if err == nil {
		hash := Elements[byte](e.segments[0], int(blob.Size))[blob.Size-SourceHashBytes:]
		e.weightsHash = strings.TrimRight(string(hash), "\x00")
	}
	return err
}

// WeightsHash returns the SourceHash of the model that swappable weights come from.
func (e *Engine) WeightsHash() string { return e.weightsHash }

// whyOther explains a problem that quotes another identity than the wanted one, which has the
// form "DIGEST (graph DIGEST, flags DIGEST, onnxc VERSION)".
func whyOther(problem, wanted string) string {
	if !strings.HasPrefix(problem, otherWeights) {
		return ""
	}
	_, parts, _ := strings.Cut(wanted, " ")
	graph, parts, _ := strings.Cut(parts, ", ")
	flags, _, _ := strings.Cut(parts, ", ")
	switch {
	case !strings.Contains(problem, "(graph "):
		return ", which are not swappable"
	case !strings.Contains(problem, graph):
		return ", which are for another graph"
	case !strings.Contains(problem, flags):
		return ", which are for other flags"
	}
	return ", which are laid out for another package"
}
