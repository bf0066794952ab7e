package codegen

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// inBlocks returns the statement with which a run of independent rows takes a huge batch in blocks,
// or nil. A model that holds nothing but its inputs and outputs has no need to.
func (w *stepWriter) inBlocks() jen.Code {
	// A block's tensors stay in the second cache, unless it needs more rows to repay reading the weights.
	const cachedBytes, weightsPerByte = 256 << 10, 4
	p := w.plan
	var inputs, elemSizes []jen.Code
	var rowSymbols []dim.Dim
	for i, hasRows := range p.Program.RowInputs {
		if hasRows {
			inputs, rowSymbols = append(inputs, jen.Lit(i)), append(rowSymbols, p.Inputs[i].Shape[0])
		}
	}
	rowBytes := w.largestRow(rowSymbols)
	if rowBytes == dim.Zero || !w.cutsAlone(p.Program.RowInputs) {
		return nil
	}
	for _, output := range p.Outputs {
		elemSizes = append(elemSizes, elemSize(output.Elem))
	}
	blocking, steps := w.private("blocking"), w.private("stepsOfBlock")
	w.tables = append(w.tables, jen.Var().Id(blocking).Op("=").Add(runtimeName("Blocking")).Values(
		jen.Id("Inputs").Op(":").Index().Int().Values(inputs...), jen.Id("ElemSizes").Op(":").Index().Int().Values(elemSizes...),
		jen.Id("Bytes").Op(":").Lit(max(cachedBytes, multipliedBytes(p.Steps)/weightsPerByte)), jen.Id("Serial").Op(":").Lit(w.Profile)))
	w.functions = append(w.functions, w.frameMethod("stepsOfBlock", "computes the outputs for a block of the rows.").Params().
		Block(frame(w.private("readSizes")).Call(), frame(w.private("run")).Call()))
	isProved := w.sizes.wide(rowSymbols[0]).Op("<=").Lit(ir.MostBlockedRows)
	if p.General != nil {
		isProved.Op("&&").Add(frame(w.private("hasUsualSizes"))).Call()
	}
	return jen.If(isProved.Op("&&").Add(frame("RunInBlocks")).Call(jen.Op("&").Id(blocking), w.sizes.wide(rowBytes), methodValue(steps))).Block(jen.Return())
}

// cutsAlone reports whether the rows of some inputs are a symbol that no other axis of the boundary has.
func (w *stepWriter) cutsAlone(hasRows []bool) bool {
	var rows, others []dim.Dim
	for i, input := range w.plan.Boundary() {
		for axis, size := range input.Shape {
			if hasRows[i] && axis == 0 {
				rows = append(rows, size)
			} else {
				others = append(others, size.Symbols()...)
			}
		}
	}
	return !slices.ContainsFunc(rows, func(size dim.Dim) bool {
		_, isSymbol := size.Symbol()
		return !isSymbol || slices.Contains(others, size)
	})
}

// largestRow returns the most bytes that one row adds to a tensor in a slot. It takes a size that the data decides for a typical one.
func (w *stepWriter) largestRow(rowSymbols []dim.Dim) (largest dim.Dim) {
	if len(rowSymbols) == 0 {
		return dim.Zero
	}
	withRows := func(d dim.Dim, rows int) dim.Dim {
		return d.Substitute(func(symbol dim.Dim) dim.Dim {
			switch {
			case slices.Contains(rowSymbols, symbol):
				return dim.Of(rows)
			case w.sizes.areSettled(symbol):
				return symbol
			}
			return dim.Of(symbol.Nominal())
		})
	}
	// An estimate will do, so of sizes that cannot be compared it keeps the one that is typically larger.
	for _, life := range plan.Lifetimes(w.plan.Steps) {
		if b := life.Buffer; b.Kind == kernel.Slot || b.Kind == kernel.TextSlot {
			bytes := dim.Product(b.Shape...).Times(b.Elem.Size())
			if each := withRows(bytes, 3).Sub(withRows(bytes, 2)); each.Nominal() > largest.Nominal() {
				largest = each
			}
		}
	}
	return largest
}

// multipliedBytes returns the size of the weights that products read whole, however few their rows.
func multipliedBytes(steps []*plan.Step) (bytes int) {
	seen := map[int]bool{}
	plan.Walk(steps, func(s *plan.Step) {
		launch, ok := s.Action.(*plan.Launch)
		if !ok || s.Node == nil {
			return
		}
		_, isMap := s.Node.Op.(*ir.Map)
		for _, o := range launch.Operands {
			if b := o.Buffer; !isMap && b.Kind == kernel.Constant && !seen[b.Place] {
				bytes, seen[b.Place] = bytes+b.Data.ByteCount(), true
			}
		}
	})
	return bytes
}
