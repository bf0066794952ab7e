package api

import (
	"runtime"
	"testing"

	"harness/counters"
	"harness/limited"
	"harness/pair"
	"harness/running"
	"harness/settled"
	"harness/unusual"
)

func TestShapeOnOneInputSettlesAnother(t *testing.T) {
	m := open(pair.New())(t)
	in := pair.Inputs{A: pair.Tensor[float32]{Shape: []int{2, 3}, Data: ramp(6)}, B: pair.Tensor[float32]{Data: ramp(6)}}
	var out pair.Outputs
	for range 2 {
		ok(t, m.Run(t.Context(), &in, &out))
		equal(t, out.Y.Shape, []int{2, 3})
		in.A, in.B = in.B, in.A
	}
	in.B.Data = ramp(4)
	fails(t, m.Run(t.Context(), &in, &out), pair.ErrInput, `input "b"`)
}

func TestStreamChangesBetweenUsualAndGeneralSteps(t *testing.T) {
	stream := open(unusual.New())(t).NewStream()
	type tensor = unusual.Tensor[float32]
	ok(t, stream.SetState(&unusual.State{Past: tensor{Shape: []int{1, 0}}}))
	var out unusual.StepOutputs
	var rows [2][]float32
	for i, biasRows := range []int{2, 2, 2, 1, 1, 2, 1, 2, 2} {
		bias := []float32{10, 20}[:biasRows]
		in := unusual.StepInputs{X: tensor{Shape: []int{2, 1}, Data: []float32{float32(i), 0}}, Bias: tensor{Shape: []int{biasRows, 1}, Data: bias}}
		ok(t, stream.Step(t.Context(), &in, &out))
		rows[0], rows[1] = append(rows[0], float32(i)+10), append(rows[1], bias[biasRows-1])
		equal(t, out.Y.Data, append(rows[0][:i+1:i+1], rows[1]...))
		equal(t, out.Y.Shape, []int{2, i + 1}[:min(i+1, 2)])

		// Another batch is refused, and spoils nothing.
		in.X, in.Bias = tensor{Shape: []int{3, 1}, Data: ramp(3)}, tensor{Data: ramp(3)}
		fails(t, stream.Step(t.Context(), &in, &out), unusual.ErrInput, "sizes")
	}
}

func TestStateThatGrowsInALoopStartsEmpty(t *testing.T) {
	var out running.StepOutputs
	stream := open(running.New())(t).NewStream()
	for _, step := range [][2]float32{{6, 6}, {2, 4}} {
		ok(t, stream.Step(t.Context(), &running.StepInputs{X: running.Tensor[float32]{Data: step[:1]}}, &out))
		equal(t, out.Mean.Data, step[1:])
	}
}

func TestStartThatNothingShowsIsAskedFor(t *testing.T) {
	stream := open(counters.New())(t).NewStream()
	in := counters.StepInputs{X: counters.Tensor[float32]{Data: []float32{1, 2}}}
	var out counters.StepOutputs
	fails(t, stream.Step(t.Context(), &in, &out), counters.ErrInput, "call SetState first")
	ok(t, stream.SetState(&counters.State{Counts: counters.Tensor[float32]{Data: make([]float32, 5)}}))
	ok(t, stream.Step(t.Context(), &in, &out))
	equal(t, out.Y.Data, []float32{15})

	// The other remedy, --dim.
	var fixed settled.StepOutputs
	ok(t, open(settled.New())(t).NewStream().Step(t.Context(), &settled.StepInputs{X: settled.Tensor[float32](in.X)}, &fixed))
	equal(t, fixed.Y.Data, []float32{15})
}

func TestMemoryLimitCountsWhatIsKept(t *testing.T) {
	const limit, length = 8 << 20, 2_000_000
	m, data := open(limited.New(limited.WithMemoryLimit(limit)))(t), make([]float32, length)
	var out limited.Outputs
	before := liveBytes()
	for _, lengths := range [][2]int{{length, 1}, {1, length}, {length / 2, length / 2}, {length, 1}} {
		in := limited.Inputs{A: limited.Tensor[float32]{Data: data[:lengths[0]]}, B: limited.Tensor[float32]{Data: data[:lengths[1]]}}
		ok(t, m.Run(t.Context(), &in, &out))
		if held := liveBytes() - before; held > limit+limit/50 {
			t.Errorf("after lengths %v, %d bytes are held", lengths, held)
		}
	}
	runtime.KeepAlive(data)
}
