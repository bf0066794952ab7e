package harness

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/harness/driver"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Run runs the package once, on values by their ONNX names. threads is given to WithThreads.
// A crash is a *CrashError.
func (p *Package) Run(ctx context.Context, inputs map[string]onnx.Value, threads int) (map[string]onnx.Value, error) {
	response, err := p.call(ctx, inputs, driver.Request{Threads: threads})
	if err != nil {
		return nil, err
	}
	outputs := map[string]onnx.Value{}
	for i, field := range p.Outputs {
		outputs[field.Name], err = fromWire(response.Outputs[i])
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", field.Name, err)
		}
	}
	return outputs, nil
}

// Timing is what Bench measures.
type Timing struct {
	driver.Timing
	// Steps has the mean time per run of each of Package.Steps, if that was compiled for
	// profiling, less the cost of reading the clock.
	Steps []time.Duration
}

// Bench times runs for about the given duration. For a package with state, it times a stream's
// step from the state among the inputs.
func (p *Package) Bench(ctx context.Context, inputs map[string]onnx.Value, threads int, duration time.Duration) (Timing, error) {
	return p.BenchCallers(ctx, inputs, threads, 0, duration)
}

// BenchCallers is Bench with so many goroutines that call at once, each with a stream of its own. It
// is Bench itself for 0, and must be for a package that is compiled for profiling.
func (p *Package) BenchCallers(ctx context.Context, inputs map[string]onnx.Value, threads, callers int, duration time.Duration) (Timing, error) {
	response, err := p.call(ctx, inputs, driver.Request{Threads: threads, Callers: callers, Duration: max(duration, 1)})
	t := Timing{Timing: response.Timing}
	if err != nil || !p.profile {
		return t, err
	}
	// The last step does nothing, once in each run.
	runs := float64(t.Counts[len(p.Steps)])
	clock := float64(t.Totals[len(p.Steps)]) / runs
	for i := range p.Steps {
		spent := max(float64(t.Totals[i])-clock*float64(t.Counts[i]), 0)
		t.Steps = append(t.Steps, time.Duration(spent/runs))
	}
	return t, nil
}

// Cancellation returns the longest time that a run can take to return once its context has ended.
func (p *Package) Cancellation(ctx context.Context, inputs map[string]onnx.Value, threads int) (time.Duration, error) {
	response, err := p.call(ctx, inputs, driver.Request{Threads: threads, Cancel: true})
	return response.Cancellation, err
}

func (p *Package) call(ctx context.Context, inputs map[string]onnx.Value, request driver.Request) (driver.Response, error) {
	switch {
	case p.buildError != nil:
		return driver.Response{}, p.buildError
	case p.binary == nil:
		return driver.Response{}, errors.New("the package has not been built")
	}
	request.Package, request.WeightsFile = p.key(), filepath.Join(p.workspace.Dir, p.Dir, codegen.WeightsFile)
	if p.Random && p.Seed != nil {
		request.Seeded, request.Seed = true, *p.Seed
	}
	for _, field := range p.Inputs {
		if picture := p.Pictures[field.Name]; picture != nil {
			request.Inputs = append(request.Inputs, driver.Value{Picture: new(driver.PictureOf(picture)), Shape: []int{field.Pictures()}})
			continue
		}
		v, ok := inputs[field.Name]
		if !ok && !field.Optional {
			return driver.Response{}, fmt.Errorf("input %q has no value", field.Name)
		} else if !ok {
			v.Kind = onnx.KindOptional
		}
		request.Inputs = append(request.Inputs, toWire(v))
	}
	response, err := p.binary.call(ctx, request)
	if err == nil && response.Error != "" {
		err = errors.New(strings.TrimPrefix(response.Error, p.Name+": "))
	}
	return response, err
}

func toWire(v onnx.Value) driver.Value {
	wire := driver.Value{Kind: driver.Kind(v.Kind)}
	switch t := v.Tensor; {
	case v.Kind == onnx.KindMap:
		wire.Items = []driver.Value{toWire(onnx.Value{Tensor: v.Keys}), toWire(onnx.Value{Tensor: t})}
	case v.Kind != onnx.KindTensor:
		for _, item := range v.Items {
			wire.Items = append(wire.Items, toWire(item))
		}
	case t.Elem == ir.String:
		wire.Elem, wire.Shape, wire.Texts = "string", t.Shape, ir.Data[string](t)
	default:
		wire.Elem, wire.Shape, wire.Bytes = t.Elem.Storage().String(), t.Shape, t.Bytes()
	}
	return wire
}

func fromWire(wire driver.Value) (onnx.Value, error) {
	v := onnx.Value{Kind: onnx.TypeKind(wire.Kind)}
	for _, item := range wire.Items {
		inner, err := fromWire(item)
		if err != nil {
			return v, err
		}
		v.Items = append(v.Items, inner)
	}
	if v.Kind == onnx.KindMap {
		v.Keys, v.Tensor, v.Items = v.Items[0].Tensor, v.Items[1].Tensor, nil
	}
	if v.Kind != onnx.KindTensor {
		return v, nil
	}
	elem, _ := ir.ParseDType(wire.Elem)
	count := len(wire.Texts) + len(wire.Bytes)/elem.Size()
	if want, _ := ir.TypeOf(elem, dim.List(wire.Shape...)...).StaticCount(); want != count {
		return v, fmt.Errorf("it has shape %v but %d elements", wire.Shape, count)
	}
	v.Tensor = ir.NewTensor(elem, wire.Shape...)
	if elem == ir.String {
		copy(ir.Data[string](v.Tensor), wire.Texts)
	} else {
		copy(v.Tensor.Bytes(), wire.Bytes)
	}
	return v, nil
}
