package api

import (
	"math"
	"testing"

	"harness/window"
)

func TestSlidingCacheServesAStream(t *testing.T) {
	stream := open(window.New())(t).NewStream()
	for _, room := range []int{0, 8} {
		stream.Reset()
		if room > 0 {
			cache, none := window.Tensor[float32]{Data: make([]float32, 4*room)}, window.Tensor[float32]{Shape: []int{1, 1, 0, 4}}
			ok(t, stream.SetState(&window.State{WindowK: cache, WindowV: cache, WholeK: none, WholeV: none}))
		}
		var in window.StepInputs
		var out window.StepOutputs
		total := 0
		for _, fresh := range []int{3, 1, 1, 1, 1, 1, 1, 12, 1, 4, 1, 1, 1} {
			in.X.Data = make([]float32, 16*fresh)
			for i := range in.X.Data {
				in.X.Data[i] = float32(math.Sin(float64(16*total + i)))
			}
			total += fresh
			in.Last.Data, in.Total.Data = []int32{int32(total - 1)}, []int32{int32(total)}
			ok(t, stream.Step(t.Context(), &in, &out))
			for i, want := range out.Want.Data {
				if got := out.Y.Data[i]; !(math.Abs(float64(got-want)) < 1e-5) {
					t.Fatalf("with room for %d, after %d tokens: element %d is %v, want %v", room, total, i, got, want)
				}
			}
		}
		equal(t, stream.State().WindowK.Shape, []int{1, 1, max(room, 5), 4})
	}
}
