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

- Every value has one rank, known at compile time. Sizes may depend on inputs and on data, but
  the length of an operand that lists sizes or axes may not.
- The branches of an If may give different ranks if the nodes after it bring them together again,
  or if only one of them fits those nodes; inputs that take the other are then an error at run time.
  Otherwise settle the condition with ` + "`--dim`, `--shape` or `--const`" + `.
- A value that a Loop or Scan carries may change its sizes at will. It may change its rank only in the
  first few iterations, and ending the loop before those is an error at run time.
- Sequences hold tensors, and optionals hold tensors or sequences. To take items out of a sequence,
  they must have one rank. A map can be an input, and a sequence of maps can come from ZipMap.
- Complex numbers and sparse inputs are not supported. Sparse initialisers are made dense.

## Dynamic sizes

Each dynamic axis of an input may have any size that the model's operators accept, whatever its name.
Declared output shapes and ` + "`value_info`" + ` are ignored. There is one exception: in a model of more than
%d nodes, two axes of the same name that meet in a broadcast must be equal, so neither can be 1 unless
the other is. To lift that, give them different names with ` + "`--shape`" + `.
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
	for _, refused := range []map[string]string{refusedOperators, refusedDomains} {
		for _, name := range slices.Sorted(maps.Keys(refused)) {
			text = append(text, fmt.Sprintf("| %s | %s |", name, refused[name]))
		}
	}
	return strings.Join(append(text, fmt.Sprintf(manualTail, believeNamesAbove)), "\n")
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
