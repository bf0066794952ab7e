// Package multiply is the inner step of every matrix product: it multiplies a few registers
// of one factor by a few of the other, and adds the products to a register tile of sums.
package multiply

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
)

// Arithmetic says what a lane of each factor holds.
type Arithmetic uint8

// The sums are floats for Floats, two int16 for SmallBytes, and otherwise int32.
const (
	Floats Arithmetic = iota
	// Pairs is two int16 in each factor.
	Pairs
	// Bytes is four bytes in each, as vec.Builder.DotBytes takes them: the second factor's are signed.
	Bytes
	// BytesSwapped is Bytes with the first factor signed.
	BytesSwapped
	// SmallBytes is BytesSwapped for an x86 without dot products. The sums must fit their halves.
	SmallBytes
	// Blocks is two rows of unsigned bytes by two columns of signed ones; see blocks.go.
	Blocks
	// SignedBlocks is Blocks with the rows signed too.
	SignedBlocks
	// Integers is one in each lane, short or long, as are the sums.
	Integers
	// Distances is Floats with the square of the difference in place of the product.
	Distances
)

// By returns the arithmetic of a machine's multiplier.
func By(m target.Multiplier) Arithmetic {
	switch {
	case m.Second == target.Float32:
		return Floats
	case m.Second == target.Int16:
		return Pairs
	case m.Rows == 2:
		return Blocks
	}
	return Bytes
}

// Product is one multiplication: the variable that it is added to, and the number of the
// register's worth of each factor that it takes.
type Product struct {
	Sum     vec.Vec
	Factors [2]int
}

// Step adds some products. It loads each register's worth of a factor once. The factor that
// has fewer of them waits in registers while the other streams past.
func (a Arithmetic) Step(b *vec.Builder, products []Product, load func(factor, number int) vec.Vec) {
	var loaded [2][]vec.Vec
	for _, p := range products {
		for factor, number := range p.Factors {
			for len(loaded[factor]) <= number {
				loaded[factor] = append(loaded[factor], vec.Vec{})
			}
		}
	}
	streamed := 0
	if len(loaded[1]) > len(loaded[0]) {
		streamed = 1
	}
	slices.SortStableFunc(products, func(p, q Product) int { return p.Factors[streamed] - q.Factors[streamed] })

	// Products that are added separately go two at a time, which keeps more of the processor busy.
	var waiting []func()
	for i, p := range products {
		for _, factor := range []int{1 - streamed, streamed} {
			if number := p.Factors[factor]; !loaded[factor][number].IsSet() {
				loaded[factor][number] = load(factor, number)
			}
		}
		addition := a.multiply(b, p.Sum, loaded[0][p.Factors[0]], loaded[1][p.Factors[1]])
		if addition == nil {
			continue
		}
		waiting = append(waiting, addition)
		// The last product of a streamed value takes over its register.
		sameValue := func(j int) bool { return j < len(products) && products[j].Factors[streamed] == p.Factors[streamed] }
		if sameValue(i+1) && !sameValue(i+2) {
			continue
		}
		for _, add := range waiting {
			add()
		}
		waiting = nil
	}
}

// multiply adds a product to the sum or, where that takes two instructions, returns the second.
func (a Arithmetic) multiply(b *vec.Builder, sum, x, y vec.Vec) (addition func()) {
	switch {
	case a == Floats:
		b.Accumulate(sum, x, y)
	case a == Distances:
		difference := b.Sub(x, y)
		b.Accumulate(sum, difference, difference)
	case a == Integers && sum.IsLong():
		b.Set(sum, b.AddI64(sum, b.MulI64(x, y)))
	case a == Integers:
		b.Set(sum, b.AddI32(sum, b.MulI32(x, y)))
	case a == Bytes:
		b.DotBytes(sum, x, y)
	case a == BytesSwapped:
		b.DotBytes(sum, y, x)
	case a == Blocks || a == SignedBlocks:
		b.DotBlocks(sum, x, y, a == SignedBlocks)
	case a == SmallBytes:
		product := b.MulBytePairs(y, x)
		return func() { b.Set(sum, b.AddPairs(sum, product)) }
	case b.FusesPairs():
		b.DotPairs(sum, x, y)
	default:
		product := b.MulPairs(x, y)
		return func() { b.Set(sum, b.AddI32(sum, product)) }
	}
	return nil
}

// Tile is variables that hold sums, by row and vector.
type Tile [][]vec.Vec

// NewTile returns a tile of zeros.
func NewTile(b *vec.Builder, rows, vectors int) Tile {
	return TileOf(b, rows, vectors, func(int, int) vec.Vec { return b.Zero() })
}

// TileOf returns a tile whose sums start as given.
func TileOf(b *vec.Builder, rows, vectors int, start func(row, vector int) vec.Vec) Tile {
	t := make(Tile, rows)
	for row := range t {
		for vector := range vectors {
			t[row] = append(t[row], b.Var(start(row, vector)))
		}
	}
	return t
}

// Add adds to each sum the product of its row's factor, which is the first, and its vector's.
func (t Tile) Add(b *vec.Builder, a Arithmetic, ofRow, ofVector func(int) vec.Vec) {
	var products []Product
	for row, sums := range t {
		for vector, sum := range sums {
			products = append(products, Product{sum, [2]int{row, vector}})
		}
	}
	a.Step(b, products, func(factor, number int) vec.Vec {
		if factor == 0 {
			return ofRow(number)
		}
		return ofVector(number)
	})
}
