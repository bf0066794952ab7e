package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend/rewrite"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/ir/dim"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// PageKind is that of the files that WriteHTML has written, which it tells by their title.
var PageKind = outfile.Kind{Name: "a page that onnxc wrote", Matches: func(file *io.SectionReader) bool {
	head := outfile.Head(file, 8<<10)
	return strings.HasPrefix(head, "<!DOCTYPE html>") && strings.Contains(head, " - onnxc inspect</title>")
}}

// page is what page.html is filled from.
type page struct {
	*Report
	Title, Subtitle string
	Figures         []figure
	ByTime          []*Kernel // or in order of use, if nothing was measured
	TotalNanos      float64
	OpenSize        int // what a size that only a run knows is drawn as
	Stages          []stage
	Style           template.CSS
	Script          template.JS
	ScriptHash      string // lets the page's policy allow that script and no other
	Data            pageData
}

// stage is a choice of drawing for the second pane.
type stage struct{ Key, Label string }

// pageData is what page.js draws.
type pageData struct {
	Drawings map[string]*drawing `json:"drawings"`
	Steps    []step              `json:"steps"`
	Blocks   []block             `json:"blocks"`
}

// block is a buffer's place in memory over a span of the plan's steps.
type block struct {
	Offset  int    `json:"offset"`
	Bytes   int    `json:"bytes"`
	First   int    `json:"first"`
	Last    int    `json:"last"`
	Step    int    `json:"step"` // the first kernel call that touches it, as an index of pageData.Steps, or -1
	Type    string `json:"type"`
	Growing bool   `json:"growing"`
}

// WriteHTML writes the report as one page that loads nothing else.
func (r *Report) WriteHTML(w io.Writer) error {
	script := strings.ReplaceAll(pageScript, "\r", "") // a browser drops them before it takes the hash
	hash := sha256.Sum256([]byte(script))
	p := page{
		Report: r, Title: filepath.Base(r.Model), Subtitle: r.origin(), Figures: r.figures(), TotalNanos: r.totalNanos(),
		ByTime: slices.SortedStableFunc(slices.Values(r.Kernels), func(a, b *Kernel) int { return cmp.Compare(b.Nanos, a.Nanos) }),
		Style:  template.CSS(pageStyle), Script: template.JS(script), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
		Data: pageData{Drawings: map[string]*drawing{"original": r.drawONNX(r.inlined.Graph)}, Steps: r.steps, Blocks: []block{}},
	}
	p.OpenSize = dim.Size(0).Nominal()
	if r.Compiles {
		p.Data.Drawings["compiled"], p.Data.Blocks = r.drawProgram(), r.blocks()
		p.Stages = append(p.Stages, stage{"compiled", fmt.Sprintf("Compiled: %d steps", len(r.steps))})
	}
	// A model that cannot be optimised does not compile either, and the page says why.
	options := rewrite.Options{}
	options.Model.ChannelsLast = r.options.ChannelsLast
	if result, err := rewrite.Optimize(r.inlined, options); err == nil {
		p.Data.Drawings["optimized"] = r.drawONNX(result.Model.Graph)
		p.Stages = append(p.Stages, stage{"optimized", fmt.Sprintf("Optimised ONNX: %d nodes", result.After)})
	}
	t, err := template.New("page").Funcs(template.FuncMap{"duration": duration}).Parse(pageHTML)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// blocks lays out the arena, and above it the slots of growing buffers at a nominal size.
func (r *Report) blocks() []block {
	p := r.plan
	firstCall := map[*kernel.Buffer]int{}
	for i, s := range slices.Backward(r.steps) {
		for _, operand := range s.source.Operands() {
			firstCall[operand.Buffer] = i
		}
	}
	size := func(b *kernel.Buffer) int { return dim.Product(b.Shape...).Nominal() * b.Elem.Size() }
	lives := plan.Lifetimes(p.Steps)
	slotEnds := make([]int, p.Slots+1) // slot i is from slotEnds[i] to slotEnds[i+1]
	slotEnds[0] = p.ArenaBytes
	for _, life := range lives {
		if b := life.Buffer; b.Kind == kernel.Slot {
			slotEnds[b.Place+1] = max(slotEnds[b.Place+1], size(b))
		}
	}
	for i := range p.Slots {
		slotEnds[i+1] += slotEnds[i]
	}
	blocks := []block{}
	for _, life := range lives {
		b := life.Buffer
		call, called := firstCall[b]
		if !called {
			call = -1
		}
		next := block{
			Offset: b.Place, Bytes: size(b), First: life.First, Last: life.Last, Step: call,
			Type: typeText(b.Elem, b.Shape, p.Program.SymbolNames), Growing: b.Kind == kernel.Slot,
		}
		if next.Growing {
			next.Offset = slotEnds[b.Place]
		}
		if b.Kind == kernel.Static || next.Growing {
			blocks = append(blocks, next)
		}
	}
	return blocks
}
