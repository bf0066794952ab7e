package kernels

import "errors"

// SortByExpert gives each element of chosen, [tokens, k], a row, in order of expert and then of
// token. It sets each row's token and expert, each choice's row, and each expert's first row.
// The caller answers for the experts' numbers.
func SortByExpert(tokens, experts, rows, starts, chosen Tensor[int64]) {
	clear(starts.Data)
	for _, expert := range chosen.Data {
		starts.Data[expert]++
	}
	for expert := 1; expert < len(starts.Data); expert++ {
		starts.Data[expert] += starts.Data[expert-1]
	}
	// Filling from the back turns each expert's end into its start.
	for choice := len(chosen.Data) - 1; choice >= 0; choice-- {
		expert := chosen.Data[choice]
		starts.Data[expert]--
		row := starts.Data[expert]
		tokens.Data[row], experts.Data[row], rows.Data[choice] = int64(choice/chosen.Shape[1]), expert, row
	}
}

// SparseToMask sets out, [matrices, size, size], to the leading corner of boolean matrices in
// compressed rows: row r of each is true at its columns from rowStarts[r] up to rowStarts[r+1].
func SparseToMask(out Tensor[bool], rowStarts, columns Tensor[int32]) error {
	clear(out.Data)
	size, entries := out.Shape[1], columns.Shape[1]
	for matrix := range out.Shape[0] {
		starts := rowStarts.Data[matrix*rowStarts.Shape[1]:]
		for row := range size {
			first, end := int(starts[row]), int(starts[row+1])
			if first < 0 || end < first || end > entries {
				return errors.New("the sparse layout's rows do not fit its list of columns")
			}
			for _, column := range columns.Data[matrix*entries:][first:end] {
				if column >= 0 && int(column) < size {
					out.Data[(matrix*size+row)*size+int(column)] = true
				}
			}
		}
	}
	return nil
}
