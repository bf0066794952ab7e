package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// drawing is a graph laid out in rows, top to bottom, in pixels.
type drawing struct {
	Boxes  []*box `json:"boxes"` // each after its sources
	Width  int    `json:"width"`
	Height int    `json:"height"`
}

// box is a node, input or output of a drawing.
type box struct {
	Kind    string      `json:"kind"` // "port", "node" or "unsupported"
	Label   string      `json:"label"`
	Caption string      `json:"caption"`
	Details [][2]string `json:"details"`
	Nodes   []string    `json:"nodes"`           // the ONNX nodes that it stands for
	Steps   []int       `json:"steps,omitempty"` // that compute it
	X       int         `json:"x"`               // of its centre
	Y       int         `json:"y"`               // of its top
	Wires   string      `json:"wires"`           // an SVG path to the boxes that read it

	sources []*box
	row     int
}

// The page draws boxes of this size.
const (
	boxWidth, boxHeight = 148, 36
	rowHeight           = 60
	boxGap, wireGap     = 14, 10
	// maxWireRows bounds the work on long wires; beyond it they go straight, behind boxes.
	maxWireRows = 2_000_000
	// pullToMiddle scales the place that a box wishes for, or the graph would drift sideways.
	pullToMiddle = 0.8
)

func (d *drawing) add(b *box, sources ...*box) *box {
	for _, source := range sources {
		if source != nil && !slices.Contains(b.sources, source) {
			b.sources = append(b.sources, source)
		}
	}
	d.Boxes = append(d.Boxes, b)
	return b
}

// assignRows puts each box below its sources, and side chains just above where they are needed.
// It returns the rows, and the last row that reads each box.
func (d *drawing) assignRows() (rows [][]*box, lastRead map[*box]int) {
	for _, b := range d.Boxes {
		for _, source := range b.sources {
			b.row = max(b.row, source.row+1)
		}
	}
	firstRead, lastRead := map[*box]int{}, map[*box]int{}
	for _, b := range slices.Backward(d.Boxes) {
		if row, ok := firstRead[b]; ok && len(b.sources) <= 1 {
			b.row = row - 1
		}
		for _, source := range b.sources {
			if row, ok := firstRead[source]; !ok || b.row < row {
				firstRead[source] = b.row
			}
			lastRead[source] = max(lastRead[source], b.row)
		}
	}
	for _, b := range d.Boxes {
		for len(rows) <= b.row {
			rows = append(rows, nil)
		}
		rows[b.row] = append(rows[b.row], b)
	}
	return rows, lastRead
}

// item is what takes room in a row: a box, or the wire from one that is read further down.
type item struct {
	*box
	isWire bool
	x      float64
}

// layOut places the boxes row by row, each as near as it can be to what it reads. All the
// readers of a box share one wire, which keeps large graphs narrow.
func (d *drawing) layOut() {
	rows, lastRead := d.assignRows()
	type point struct{ x, y int }
	ends, paths := map[*box]point{}, map[*box]*strings.Builder{} // of each box's wire
	draw := func(source *box, to point) {
		if paths[source] == nil {
			paths[source] = &strings.Builder{}
		}
		from, bend := ends[source], to.y-(rowHeight-boxHeight)
		fmt.Fprintf(paths[source], "M%d %dV%dC%d %d %d %d %d %d", from.x, from.y, bend, from.x, (bend+to.y)/2, to.x, (bend+to.y)/2, to.x, to.y)
	}
	var above []item
	left, right, wires := 0, 0, 0
	for row, boxes := range rows {
		var items []item
		for _, it := range above {
			if lastRead[it.box] > row && wires < maxWireRows {
				items = append(items, item{box: it.box, isWire: true, x: it.x})
				wires++
			}
		}
		for _, b := range boxes {
			it := item{box: b}
			for _, source := range b.sources {
				it.x += float64(ends[source].x) / float64(len(b.sources))
			}
			if len(b.sources) == 0 && len(above) > 0 {
				it.x = above[len(above)-1].x + boxWidth
			}
			it.x *= pullToMiddle
			items = append(items, it)
		}
		spread(items)
		top := row*rowHeight + boxGap
		for _, it := range items {
			if !it.isWire {
				it.X, it.Y = int(it.x), top
				for _, source := range it.sources {
					draw(source, point{it.X, top})
				}
				ends[it.box] = point{it.X, top + boxHeight}
			}
			left, right = min(left, int(it.x)), max(right, int(it.x))
		}
		for _, it := range items {
			if to := (point{int(it.x), top}); it.isWire && to.x != ends[it.box].x {
				draw(it.box, to)
				ends[it.box] = to
			}
		}
		above = items
	}
	for b, path := range paths {
		b.Wires = path.String()
	}
	d.Width, d.Height = 2*max(-left, right)+boxWidth+2*boxGap, len(rows)*rowHeight+boxGap
}

// spread sorts a row and moves its items apart, as little as possible in the least-squares sense.
func spread(items []item) {
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.x, b.x) })
	// With the room that earlier items need taken off, positions only have to ascend.
	type run struct {
		sum   float64
		count int
	}
	mean := func(r run) float64 { return r.sum / float64(r.count) }
	var runs []run
	offsets, taken := make([]float64, len(items)), 0.0
	for i, it := range items {
		width := float64(boxWidth + boxGap)
		if it.isWire {
			width = wireGap
		}
		offsets[i] = taken + width/2
		taken += width
		last := run{it.x - offsets[i], 1}
		for len(runs) > 0 && mean(runs[len(runs)-1]) > mean(last) {
			previous := runs[len(runs)-1]
			runs = runs[:len(runs)-1]
			last = run{last.sum + previous.sum, last.count + previous.count}
		}
		runs = append(runs, last)
	}
	i := 0
	for _, r := range runs {
		for range r.count {
			items[i].x = math.Round(mean(r)) + offsets[i]
			i++
		}
	}
}
