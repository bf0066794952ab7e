package passes

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// TransformInBlocks loops over blocks of frames where a Fourier transform may have very many. Windowed
// frames and the stages of an FFT are each several times the signal, and so are never held whole.
func TransformInBlocks(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*ir.Fourier)
		if !ok || n.Inputs[0].Rank() < 3 {
			return nil
		}
		x, y := n.Inputs[0], n.Output()
		axis, most := ir.FramesPerBlock(x.Shape[:x.Rank()-2], op.Length)
		if most == 0 {
			return nil
		}
		all := b.InBlocks(y.Type, axis, most, func(b *ir.Builder, start, count dim.Dim) *ir.Value {
			// Elementwise work that nothing else reads, such as the window, goes with the block.
			block := b.Slicing(start, count, func(v *ir.Value, _ int) bool {
				_, ok := v.Node.Op.(*ir.Elementwise)
				return ok && v.Uses <= 1
			})
			return b.Fourier(op, block.Of(x, axis), y.Dim(-2), y.Dim(-1).Nominal())
		})
		return []*ir.Value{all, b.Full(ir.Float64, 0, n.Outputs[1].Shape...)}
	})
}
