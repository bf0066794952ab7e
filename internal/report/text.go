package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// longestFormula is the most characters of a formula that are worth showing.
const longestFormula = 80

// figure is a headline number with its label.
type figure struct{ Label, Value string }

func (r *Report) figures() []figure {
	figures := []figure{{"nodes", grouped(int64(r.Nodes))}, {"parameters", grouped(r.Parameters)}}
	if !r.Compiles {
		return figures
	}
	multiplyAdds, arena := r.MultiplyAddsFormula, byteSize(r.ArenaBytes)
	if r.MultiplyAdds != nil {
		multiplyAdds = grouped(*r.MultiplyAdds)
	} else if len(multiplyAdds) > longestFormula {
		multiplyAdds = "depend on input sizes (fix them with --dim or --shape)"
	}
	if r.GrowingBuffers > 0 {
		arena += fmt.Sprintf(", and %d buffers that follow input sizes", r.GrowingBuffers)
	}
	figures = append(figures, figure{"multiply-adds", multiplyAdds}, figure{"weights", byteSize(r.WeightBytes)}, figure{"arena", arena},
		figure{"kernels", fmt.Sprintf("%d, called in %d steps", len(r.Kernels), len(r.steps))})
	if total := r.totalNanos(); total > 0 {
		figures = append(figures, figure{"time", duration(total)})
	}
	return figures
}

func (r *Report) totalNanos() (total float64) {
	for _, k := range r.Kernels {
		total += k.Nanos
	}
	return total
}

// origin says what made the model.
func (r *Report) origin() string {
	parts := []string{fmt.Sprintf("IR version %d", r.IRVersion)}
	if r.Producer != "" {
		parts = slices.Insert(parts, 0, "made by "+printable(r.Producer))
	}
	for _, domain := range slices.Sorted(maps.Keys(r.Opsets)) {
		if slices.ContainsFunc(r.Operators, func(op Operator) bool { return op.Domain == domain }) {
			parts = append(parts, fmt.Sprintf("%s opset %d", printable(domain), r.Opsets[domain]))
		}
	}
	return strings.Join(parts, ", ")
}

// WriteText prints the report for a terminal, with the model's control characters escaped.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n", printable(r.Model), r.origin())
	table := func(title string, rows [][]string) {
		if len(rows) == 0 {
			return
		}
		fmt.Fprintf(&text, "\n%s\n", title)
		columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		for _, row := range rows {
			for i, cell := range row {
				row[i] = printable(cell)
			}
			_, _ = fmt.Fprintln(columns, "  "+strings.TrimRight(strings.Join(row, "\t"), "\t")) // a Builder cannot fail
		}
		_ = columns.Flush()
	}
	port := func(p Port) []string { return []string{p.Name, p.Type, p.Field, p.GoType} }
	table("inputs", rowsOf(r.Inputs, port))
	table("outputs", rowsOf(r.Outputs, port))
	table("metadata", rowsOf(slices.Sorted(maps.Keys(r.Metadata)), func(key string) []string {
		return []string{key, fmt.Sprintf("%.100s", r.Metadata[key])}
	}))
	table("operators", rowsOf(r.Operators, func(op Operator) []string {
		note := ""
		if !op.Supported {
			note = "unsupported"
		}
		return []string{op.FullName(), strconv.Itoa(op.Nodes), note}
	}))
	total := r.totalNanos()
	table("kernels", rowsOf(r.Kernels, func(k *Kernel) []string {
		row := []string{k.Name, k.Size()}
		if total > 0 {
			row = append(row, fmt.Sprintf("%.1f%%", 100*k.Nanos/total))
		}
		return append(row, k.SomeNodes())
	}))
	table("totals", rowsOf(r.figures(), func(f figure) []string { return []string{f.Label, f.Value} }))
	if r.Compiles {
		text.WriteString("\nThe model compiles.\n\n")
	} else {
		text.WriteString("\nThe model does not compile.\n\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func rowsOf[T any](items []T, row func(T) []string) (rows [][]string) {
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return rows
}

// Size gives the kernel's size in the unit that suits it.
func (k *Kernel) Size() string {
	if k.Instructions > 0 {
		return grouped(int64(k.Instructions)) + " instructions"
	}
	return byteSize(k.SourceBytes) + " of Go"
}

// SomeNodes names the first few nodes that need the kernel.
func (k *Kernel) SomeNodes() string {
	const most = 3
	if len(k.Nodes) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(k.Nodes[:most], ", "), len(k.Nodes)-most)
	}
	return strings.Join(k.Nodes, ", ")
}

func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}

// grouped writes a count with commas between thousands.
func grouped(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func byteSize(n int) string {
	size, units := float64(n), []string{"B", "KiB", "MiB", "GiB"}
	for size >= 999.5 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.3g %s", size, units[0])
}

func duration(nanos float64) string {
	switch {
	case nanos < 1e3:
		return fmt.Sprintf("%.0f ns", nanos)
	case nanos >= 1e6:
		return fmt.Sprintf("%.2f ms", nanos/1e6)
	}
	return fmt.Sprintf("%.1f µs", nanos/1e3)
}
