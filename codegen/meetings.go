package codegen

import (
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
)

// Steps among which items meet can be left at a site, and entered there again. All that they
// know is in the frame, so they only have to skip: unless f.resume is 0, a statement runs only
// if it leads to the site that f.resume names.

// siteRange is the numbers of the sites within some steps. It is empty if last is below first.
type siteRange struct{ first, last int }

func (r siteRange) isEmpty() bool { return r.last < r.first }

// call calls Frame.Reaches or Frame.Seeks.
func (r siteRange) call(method string) *jen.Statement {
	return frame(method).Call(jen.Lit(r.first), jen.Lit(r.last))
}

// nextSites returns the sites of the steps that are to be written next.
func (w *stepWriter) nextSites(steps ...*plan.Step) siteRange {
	r := siteRange{len(w.sites) + 1, len(w.sites)}
	if w.plan.Program.Batch {
		plan.Walk(steps, func(s *plan.Step) {
			if _, ok := s.Action.(*plan.Meet); ok {
				r.last++
			}
		})
	}
	return r
}

func isRunning() *jen.Statement { return frame("resume").Op("==").Lit(0) }

// unlessSkipping guards statements that have no site.
func unlessSkipping(code []jen.Code) []jen.Code {
	if len(code) == 0 {
		return nil
	}
	return []jen.Code{jen.If(isRunning()).Block(code...)}
}

// guardedFor is unlessSkipping if the statements go with steps that have sites.
func (r siteRange) guardedFor(code []jen.Code) []jen.Code {
	if r.isEmpty() {
		return code
	}
	return unlessSkipping(code)
}

func (w *stepWriter) meet(step *plan.Step, a *plan.Meet) ([]jen.Code, int) {
	// A thread pays once it has this much to read.
	const threadBytes, mostThreads = 256 << 10, 16
	number := len(w.sites) + 1
	multiply := "multiplyStacked" + strconv.Itoa(number)
	w.sites = append(w.sites, jen.Values(
		jen.Id("Number").Op(":").Lit(number), jen.Id("RowBytes").Op(":").Lit(a.RowBytes), jen.Id("SumBytes").Op(":").Lit(a.SumBytes),
		jen.Id("Threads").Op(":").Lit(min(max(a.WeightBytes/threadBytes, 1), mostThreads)),
		jen.Id("Multiply").Op(":").Add(methodValue(multiply))))

	statement := jen.Switch(frame("Meet").Call(jen.Op("&").Id("sites").Index(jen.Lit(number-1)), w.sizes.wide(a.Rows)))
	code, total := unlessSkipping(w.derive()), 1
	arms := make([][]jen.Code, len(a.Blocks()))
	before, after := w.unpolled, 0
	for i, steps := range a.Blocks() {
		w.unpolled = before
		w.sizes.branch(func() {
			w.within = w.heading(step)
			body, count := w.block(steps)
			arms[i], total, w.within = body, total+count, ""
		})
		after = max(after, w.unpolled)
	}
	w.unpolled = after
	w.functions = append(w.functions, comment(multiply+" multiplies the rows of all who meet at "+w.heading(step)+".").Line().
		Func().Params(frameParam()).Id(multiply).Params(jen.Id("rows").Int64()).
		Block(append([]jen.Code{w.sizes.field(w.plan.StackedRows.Atom()).Op("=").Id("rows")}, arms[3]...)...))
	return append(code, statement.Block(
		jen.Case(runtimeName("Alone")).Block(arms[0]...),
		jen.Case(runtimeName("Deposit")).Block(arms[1]...),
		jen.Case(runtimeName("Collect")).Block(arms[2]...))), total
}

// methodValue refers to a method of the frame as a function.
func methodValue(name string) *jen.Statement {
	return jen.Parens(jen.Op("*").Add(runtimeName("Frame"))).Dot(name)
}

func (b *bundle) declareSites(file *jen.File) {
	if len(b.sites) > 0 {
		file.Line().Add(comment("sites are the products at which the items of a batch meet."))
		file.Var().Id("sites").Op("=").Index(jen.Op("...")).Add(runtimeName("Site")).Add(lines(b.sites...))
	}
}
