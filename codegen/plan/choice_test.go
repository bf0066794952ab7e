package plan_test

import "testing"

func TestIfBetweenConstantsCopiesNeither(t *testing.T) {
	const model = `input x int64[3]
		input n int64[]
		const ten int64[] 10
		const short int64[400, 2]
		const long int64[900, 2]
		near = Less(n, ten)
		table = If(near) then_branch={ output short } else_branch={ output long }
		y = Gather(table, x)
		output y`
	for _, level := range []int{0, 2} {
		for _, n := range []int64{5, 50} {
			if copied := bytesCopied(t, model, level, n); copied > 200 {
				t.Errorf("-O%d, n = %d: %d bytes are copied", level, n, copied)
			}
		}
	}
}
