package frontend

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

//go:generate go run ./internal/opdoc ../docs/operators.md

const manualHead = `<!-- Generated from the operator table by "go generate ./frontend". Do not edit. -->

# Operators

` + "`onnxc inspect MODEL`" + ` says whether a model compiles. If it does not, one message lists every
operator that is missing, and nothing is written. Functions that a model defines are expanded,
and nodes that no output needs are ignored.

Each operator is listed with the first opset that has it. It works from there to the newest opset
of its domain, with each version's own meaning. An attribute or input that onnxc does not know is an error.
`

const manualTail = `
## Limits

- Sizes and ranks may depend on inputs and on data. So may the length of a list of axes, or of pads or repeats; an Unsqueeze
  then inserts at most 4. The length of a shape, as for Reshape or Expand, must be known at compile time, as must,
  inside a Loop or Scan, any length that sets a rank.
- A Squeeze without axes, a list of axes whose length sets a rank, or an If whose branches differ in rank, has the nodes
  after it compiled for each rank. Inputs that lead to a rank which those nodes do not take are an error at run time.
- A value that a Loop or Scan carries may change its sizes at will. It may change its rank only in the
  first few iterations, and ending the loop in the middle of those is an error at run time. In a Loop
  of a fixed count up to 16, the iteration may also set the length of a list of sizes or axes.
- Sequences hold tensors, and optionals hold tensors or sequences. To take items out of an input
  sequence, their rank must be declared. A map can be an input, and a sequence of maps can come from ZipMap.
- Complex numbers and sparse inputs are not supported. Sparse initialisers are made dense.

## Dynamic sizes

Each dynamic axis of an input may have any size that the model's operators accept, whatever its name.
Declared output shapes and ` + "`value_info`" + ` are ignored. A part of a Concat that is empty along its axis
may have any other sizes.

The package is fastest where axes of one name are equal and nothing is unexpectedly empty. Other runs take a
second, general list of steps, over the same weights.
`

// Manual returns the text of docs/operators.md.
func Manual() string {
	text := []string{manualHead}
	for _, domain := range slices.Sorted(maps.Keys(domains)) {
		var entries []string
		for _, op := range slices.Concat(tablesOf(nil, domain)...) {
			entries = append(entries, fmt.Sprintf("%s (%d)", op.Name, op.Since))
		}
		slices.Sort(entries)
		text = append(text, fmt.Sprintf("## %s, up to opset %d\n", domainName(domain), newestOpsets[domain]), wrapList(entries))
	}
	text = append(text, "## Refused on purpose\n\n| operator or domain | why |\n|---|---|")
	return strings.Join(slices.Concat(text, refusalRows(refusedOperators), refusalRows(refusedDomains), []string{manualTail}), "\n")
}

// refusalRows returns a row of a table for each reason, with the names that it is given for.
func refusalRows(refused map[string]string) (rows []string) {
	names := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		names[refused[name]] = append(names[refused[name]], name)
	}
	for reason, group := range names {
		rows = append(rows, fmt.Sprintf("| %s | %s |", strings.Join(group, ", "), reason))
	}
	slices.Sort(rows)
	return rows
}

// wrapList joins entries with commas, a line for each initial.
func wrapList(entries []string) string {
	var text strings.Builder
	for i, entry := range entries {
		if i > 0 && entries[i-1][0] == entry[0] {
			text.WriteString(", ")
		} else if i > 0 {
			text.WriteString(",\n")
		}
		text.WriteString(entry)
	}
	return text.String() + "\n"
}
