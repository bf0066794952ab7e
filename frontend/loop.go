package frontend

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// iterationBody builds one iteration: it returns a bool scalar that says whether to go on,
// and the carried values followed by the scanned tensors.
type iterationBody func(b *ir.Builder, iteration *ir.Value, carried []lowering.Value) (proceed *ir.Value, results []lowering.Value)

// maxPeeled is the most iterations that are built ahead of a loop while its values change rank.
const maxPeeled = 8

// maxUnrolled is the most iterations for which a body is repeated in place of a loop.
const maxUnrolled = 16

// loopOrUnroll is loop, but builds a few iterations one by one if no one body can serve them all, as when
// the iteration sets a rank. PyTorch exports as_strided that way.
func loopOrUnroll(b *ir.Builder, limit, proceed *ir.Value, starts func() bool, carried []lowering.Value, body iterationBody) []lowering.Value {
	count, known := limit.Splat()
	if !known || count < 1 || count > maxUnrolled || !proceed.IsSplat(1) {
		return loop(b, limit, proceed, starts, carried, body)
	}
	var outputs []lowering.Value
	trial := b.Nested()
	fault := ir.Catch(func() { outputs = loop(trial, limit, proceed, starts, carried, body) })
	if fault == nil {
		b.Inline(trial)
		return outputs
	}
	outputs, ok := unroll(b, int(count), carried, counted(body))
	if !ok {
		panic(fault)
	}
	return outputs
}

// unroll builds count iterations, which is at least one, and reports whether all are sure to take place.
func unroll(b *ir.Builder, count int, carried []lowering.Value, body iterationBody) ([]lowering.Value, bool) {
	var scanned [][]*ir.Value // of each iteration
	for i := range count {
		proceed, results := body(b, b.DimScalar(dim.Of(i)), carried)
		if i < count-1 && !proceed.IsSplat(1) {
			return nil, false
		}
		scanned = append(scanned, tensorsOf(b, results[len(carried):], "a scan output"))
		carried = results[:len(carried)]
	}
	outputs := slices.Clone(carried)
	for k := range scanned[0] {
		rows := make([]*ir.Value, count)
		for i := range rows {
			rows[i] = b.Unsqueeze(scanned[i][k], 0)
		}
		outputs = append(outputs, lowering.Tensor{Value: b.Concat(0, rows...)})
	}
	return outputs, true
}

// loop is ir.Builder.Loop for values of every kind. Iterations that change a carried value's
// rank, as when a sum starts as a scalar 0, come before the loop and so must take place.
// If starts is set, it decides whether even the first does.
func loop(b *ir.Builder, limit, proceed *ir.Value, starts func() bool, carried []lowering.Value, body iterationBody) []lowering.Value {
	body = counted(body)
	var peeled [][]*ir.Value // the scanned values of each such iteration
	for {
		done, left := b.DimScalar(dim.Of(len(peeled))), limit
		if len(peeled) > 0 {
			left = b.Sub(limit, done)
		}
		outputs, clash := steadyLoop(b, left, proceed, carried, func(b *ir.Builder, iteration *ir.Value, carried []lowering.Value) (*ir.Value, []lowering.Value) {
			if len(peeled) > 0 {
				iteration = b.Add(iteration, done)
			}
			return body(b, iteration, carried)
		})
		if clash == "" {
			for _, scanned := range slices.Backward(peeled) {
				for i, first := range scanned {
					rest := outputs[len(carried)+i].(lowering.Tensor)
					stack := b.Reshape(rest.Value, slices.Concat(rest.Shape[:1], first.Shape)...)
					outputs[len(carried)+i] = lowering.Tensor{Value: b.Concat(0, b.Unsqueeze(first, 0), stack)}
				}
			}
			return outputs
		}
		if len(peeled) == maxPeeled {
			lowering.Refusef("%s, but must come to keep its type and rank", clash)
		}
		if len(peeled) == 0 && starts != nil && !starts() {
			return withoutIterations(b, carried, body)
		}
		runs := b.ReadDims(b.Apply(ir.And, proceed, b.Apply(ir.Less, done, limit)))[0]
		b.Require(b.Facts().Equal(runs, dim.One), clash+", so the loop must not end before iteration %d", dim.Of(len(peeled)+1))
		var results []lowering.Value
		proceed, results = body(b, done, carried)
		carried, peeled = results[:len(carried)], append(peeled, tensorsOf(b, results[len(carried):], "a scan output"))
		if last, known := limit.Splat(); known && int(last) == len(peeled) && len(results) == len(carried) {
			return carried
		}
	}
}

// withoutIterations returns the outputs of a loop that does not run.
func withoutIterations(b *ir.Builder, carried []lowering.Value, body iterationBody) []lowering.Value {
	firstSymbol, unused := b.Program.Symbols, b.Nested()
	outputs := slices.Clone(carried)
	_, results := body(unused, unused.DimScalar(dim.Zero), slices.Clone(carried))
	for _, scanned := range tensorsOf(unused, results[len(carried):], "a scan output") {
		shape := []dim.Dim{dim.Zero}
		for _, size := range scanned.Shape {
			if size.LastSymbol() >= firstSymbol || !b.Facts().AtMost(dim.Zero, size) {
				size = dim.Zero
			}
			shape = append(shape, size)
		}
		outputs = append(outputs, lowering.Tensor{Value: b.Full(scanned.Elem, 0, shape...)})
	}
	return outputs
}

// counted has the builder know the iteration, so that each draws other random numbers.
func counted(body iterationBody) iterationBody {
	return func(b *ir.Builder, iteration *ir.Value, carried []lowering.Value) (proceed *ir.Value, results []lowering.Value) {
		b.InIteration(iteration, func() { proceed, results = body(b, iteration, carried) })
		return proceed, results
	}
}

// steadyLoop widens the forms of the carried values until the body keeps them. If there
// are no such forms, it builds nothing and says why.
func steadyLoop(b *ir.Builder, limit, proceed *ir.Value, carried []lowering.Value, body iterationBody) (_ []lowering.Value, clash string) {
	firstSymbol := b.Program.Symbols
	isOuter := func(d dim.Dim) bool { return d.LastSymbol() < firstSymbol }
	forms := make([]lowering.Form, len(carried))
	for i, v := range carried {
		forms[i] = lowering.FormOf(v)
	}
	for {
		trial, widened, stable := b.Nested(), slices.Clone(forms), true
		outputs := trial.Loop(limit, proceed, lowering.SpreadAll(trial, forms, carried), func(inner *ir.Builder, iteration *ir.Value, params []*ir.Value) (*ir.Value, []*ir.Value, []*ir.Value) {
			again, results := body(inner, iteration, collectParams(inner, forms, params))
			for i, f := range widened {
				joined, ok := lowering.JoinForms(f, lowering.FormOf(results[i]), isOuter)
				if !ok {
					clash = fmt.Sprintf("carried value %d starts as %s and becomes %s", i, lowering.DescribeValue(carried[i]), lowering.DescribeValue(results[i]))
				}
				widened[i] = joined
				stable = stable && ok && forms[i].Equal(joined)
			}
			if !stable {
				return again, params, nil
			}
			return again, lowering.SpreadAll(inner, forms, results), tensorsOf(inner, results[len(forms):], "a scan output")
		})
		if stable {
			b.Inline(trial)
			return lowering.CollectAll(forms, outputs), ""
		}
		if clash != "" {
			return nil, clash
		}
		forms = widened
	}
}

// collectParams is CollectAll for a loop's parameters, where an optional that has been empty so far must look so.
func collectParams(b *ir.Builder, forms []lowering.Form, params []*ir.Value) []lowering.Value {
	values := lowering.CollectAll(forms, params)
	for i, f := range forms {
		if f.Absent {
			values[i] = lowering.Maybe{Present: b.Scalar(ir.Bool, 0), Content: values[i].(lowering.Maybe).Content}
		}
	}
	return values
}

// repeat is loop for a given number of iterations, each of which sees its index as a dim.
func repeat(b *ir.Builder, count dim.Dim, starts func() bool, carried []lowering.Value, body func(b *ir.Builder, index dim.Dim, carried []lowering.Value) []lowering.Value) []lowering.Value {
	return loop(b, b.DimScalar(count), b.Scalar(ir.Bool, 1), starts, carried, func(b *ir.Builder, iteration *ir.Value, carried []lowering.Value) (*ir.Value, []lowering.Value) {
		index := b.ReadSize(iteration)
		b.Learn(dim.Less(index, count))
		return b.Scalar(ir.Bool, 1), body(b, index, carried)
	})
}
