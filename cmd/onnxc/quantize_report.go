package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/rewrite/quantize"
	"github.com/onnxc/onnxc/internal/calibrate"
)

// quantizeReport is what quantize prints.
type quantizeReport struct {
	Model       string               `json:"model"`
	Out         string               `json:"out"`
	Data        string               `json:"external_data,omitempty"`
	To          quantize.Format      `json:"to"`
	Static      bool                 `json:"static"`
	For         quantize.Accelerator `json:"for,omitempty"`
	BytesBefore int64                `json:"bytes_before"`
	BytesAfter  int64                `json:"bytes_after"`
	OpsetBefore int                  `json:"opset_before"`
	OpsetAfter  int                  `json:"opset_after"`
	Samples     int                  `json:"samples"`
	Outputs     []quantizeOutput     `json:"outputs"`
	Layers      []quantizeLayer      `json:"layers"`
	Notes       []string             `json:"notes,omitempty"`
}

type quantizeOutput struct {
	Name      string  `json:"name"`
	Error     float64 `json:"error"`
	Worst     float64 `json:"worst_sample_error"`
	WorstPart float64 `json:"worst_part_error"`
}

type quantizeLayer struct {
	Name        string   `json:"name"`
	Op          string   `json:"op"`
	Weights     int      `json:"weights"`
	Quantized   bool     `json:"quantized"`
	Sensitivity *float64 `json:"sensitivity,omitempty"`
}

// filesSize returns the total size of those files that exist.
func filesSize(paths ...string) (size int64) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

// describe fills in what is known once the result is saved.
func (r *quantizeReport) describe(q *quantize.Quantizer, result *calibrate.Result) {
	r.BytesAfter, r.OpsetAfter = filesSize(r.Out, r.Data), result.Model.Opsets[""]
	r.Notes, r.Outputs = q.Notes, []quantizeOutput{}
	for _, e := range result.Errors {
		r.Outputs = append(r.Outputs, quantizeOutput{e.Name, e.Relative(), e.Worst, e.WorstPart})
		if e.Mismatched > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("on %d of the samples, output %q changed its shape or which elements are finite; each counts as an error of 1", e.Mismatched, e.Name))
		}
	}
	for _, l := range slices.Concat(q.Layers, q.Bases) {
		layer := quantizeLayer{Name: l.Name, Op: l.Op, Weights: l.Weights(), Quantized: result.Choice[l]}
		if sensitivity, ranked := result.Sensitivity[l]; ranked {
			layer.Sensitivity = &sensitivity
		}
		r.Layers = append(r.Layers, layer)
	}
}

func (r *quantizeReport) print(out io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSON(out, r)
	}
	kept := slices.DeleteFunc(slices.Clone(r.Layers), func(l quantizeLayer) bool { return l.Quantized })
	var text strings.Builder
	text.WriteString(r.summary(len(kept)) + "\n")
	kept = slices.DeleteFunc(kept, func(l quantizeLayer) bool { return l.Sensitivity == nil }) // a note tells of fixed bases
	slices.SortStableFunc(kept, func(a, b quantizeLayer) int { return cmp.Compare(*b.Sensitivity, *a.Sensitivity) })
	if len(kept) > 0 {
		text.WriteString("\nleft in float32\toperator\tweights\terror by itself\n")
	}
	for _, l := range kept {
		fmt.Fprintf(&text, "%s\t%s\t%d\t%.3g\n", printable(l.Name), l.Op, l.Weights, *l.Sensitivity)
	}
	text.WriteString(r.errorTable())
	return writeTable(out, text.String())
}

// errorTable has a column for parts only if some output has them.
func (r *quantizeReport) errorTable() string {
	if len(r.Outputs) == 0 {
		return ""
	}
	hasParts := slices.ContainsFunc(r.Outputs, func(o quantizeOutput) bool { return o.WorstPart != o.Worst })
	var text strings.Builder
	fmt.Fprintf(&text, "\noutput\trelative L2 error\tworst sample of %d", r.Samples)
	if hasParts {
		text.WriteString("\tworst part of one")
	}
	for _, o := range r.Outputs {
		fmt.Fprintf(&text, "\n%s\t%.3g\t%.3g", printable(o.Name), o.Error, o.Worst)
		if hasParts {
			fmt.Fprintf(&text, "\t%.3g", o.WorstPart)
		}
	}
	return text.String() + "\n"
}

func (r *quantizeReport) summary(kept int) string {
	format := string(r.To)
	if r.Static {
		format = "static " + format
	}
	if r.For != "" {
		format += " for " + string(r.For)
	}
	summary := fmt.Sprintf("%s: %s, from %s (%.0f%%); %d of %d layers in %s",
		r.Out, fileSize(r.BytesAfter), fileSize(r.BytesBefore), 100*float64(r.BytesAfter)/float64(r.BytesBefore), len(r.Layers)-kept, len(r.Layers), format)
	if r.OpsetAfter != r.OpsetBefore {
		summary += fmt.Sprintf("; opset %d, from %d", r.OpsetAfter, r.OpsetBefore)
	}
	if r.Data != "" {
		summary += "; weights in " + r.Data
	}
	return summary
}

func fileSize(bytes int64) string {
	size, unit := float64(bytes), "bytes"
	for _, next := range []string{"kB", "MB", "GB"} {
		if size >= 999.5 {
			size, unit = size/1000, next
		}
	}
	return fmt.Sprintf("%.3g %s", size, unit)
}
