package kernels

// LinearAttention runs a recurrence over each head's state, [key size, value size]. A step scales
// the state's rows by decay, adds the outer product of its key and rate times its value, and
// multiplies the queries of the head's group by the state. If corrects is set, what the state
// already gives for the key is first taken from the value. q, k, v, decay and out are
// [batch, heads, steps, size]; rate has size 1; update is scratch of the value size.
func LinearAttention(out, state, update, q, k, v, past, decay, rate Tensor[float32], corrects bool, s *Schedule) {
	change := ownScratch(s, update.Data)
	steps, keySize, valueSize, group := k.Shape[2], k.Shape[3], v.Shape[3], q.Shape[1]/k.Shape[1]
	for head := range s.Items(k.Shape[0]*k.Shape[1], min(steps, 1<<10)*min(keySize*valueSize, 1<<18)*4) {
		memory := state.Data[head*keySize*valueSize:][:keySize*valueSize]
		copy(memory, past.Data[head*len(memory):])
		for step := range steps {
			s.Spend(4 * len(memory))
			at := head*steps + step
			key := k.Data[at*keySize:][:keySize]
			for i, factor := range decay.Data[at*keySize:][:keySize] {
				row := memory[i*valueSize:][:valueSize]
				for j := range row {
					row[j] *= factor
				}
			}
			clear(change)
			if corrects {
				addWeightedRows(change, key, memory)
			}
			for j, known := range change {
				change[j] = rate.Data[at] * (v.Data[at*valueSize+j] - known)
			}
			for i := range key {
				addWeightedRows(memory[i*valueSize:][:valueSize], key[i:i+1], change)
			}
			for member := range group {
				row := (head*group+member)*steps + step
				result := out.Data[row*valueSize:][:valueSize]
				clear(result)
				addWeightedRows(result, q.Data[row*keySize:][:keySize], memory)
			}
		}
	}
}

// addWeightedRows adds to sums each of rows times its weight.
func addWeightedRows(sums, weights, rows []float32) {
	for i, weight := range weights {
		for j, v := range rows[i*len(sums):][:len(sums)] {
			sums[j] += float32(weight * v)
		}
	}
}
