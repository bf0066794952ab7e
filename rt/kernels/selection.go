package kernels

// TopK gives the largest or least elements of each row in order, equal ones by position. NaN is
// the largest. It is for few results, which it keeps in order as it goes.
func TopK[T Number](values Tensor[T], indices Tensor[int64], x Tensor[T], largest bool, s *Schedule) {
	k, size := values.Shape[len(values.Shape)-1], x.Shape[len(x.Shape)-1]
	if k == 0 {
		return
	}
	for r := range s.Items(len(values.Data)/k, size+200*min(k, 1000)) {
		row, best, places := x.Data[r*size:][:size], values.Data[r*k:][:k], indices.Data[r*k:][:k]
		for i, v := range row[:k] {
			insertRanked(best[:i+1], places, v, i, largest)
		}
		for first, end := range s.Stretches(k, size, k) {
			for i := nextRival(row[:end], first, best[k-1], largest); i < end; i = nextRival(row[:end], i+1, best[k-1], largest) {
				if ranksBefore(row[i], best[k-1], largest) {
					insertRanked(best, places, row[i], i, largest)
				}
			}
		}
	}
}

func ranksBefore[T Number](a, b T, largest bool) bool {
	if largest {
		return exceeds(a, b)
	}
	return exceeds(b, a)
}

// insertRanked puts v and its position among the best, whose last it drops.
func insertRanked[T Number](best []T, places []int64, v T, position int, largest bool) {
	at := len(best) - 1
	for ; at > 0 && ranksBefore(v, best[at-1], largest); at-- {
		best[at], places[at] = best[at-1], places[at-1]
	}
	best[at], places[at] = v, int64(position)
}

// nextRival returns the first position from start on whose element may rank before worst, or len(row).
func nextRival[T Number](row []T, start int, worst T, largest bool) int {
	rest := row[start:]
	if largest {
		for len(rest) >= 4 && rest[0] <= worst && rest[1] <= worst && rest[2] <= worst && rest[3] <= worst {
			rest = rest[4:]
		}
		for len(rest) > 0 && rest[0] <= worst {
			rest = rest[1:]
		}
	} else {
		for len(rest) >= 4 && rest[0] >= worst && rest[1] >= worst && rest[2] >= worst && rest[3] >= worst {
			rest = rest[4:]
		}
		for len(rest) > 0 && rest[0] >= worst {
			rest = rest[1:]
		}
	}
	return len(row) - len(rest)
}

// TopKBySelection is TopK for many results. It collects the elements that rival the best so far in
// scratch, [2, room, 2], and sorts them whenever that is full. room is above k, or is the row's length.
func TopKBySelection[T Number](values Tensor[T], indices, scratch Tensor[int64], x Tensor[T], largest bool, s *Schedule) {
	k, size, room := values.Shape[len(values.Shape)-1], x.Shape[len(x.Shape)-1], scratch.Shape[1]
	if k == 0 {
		return
	}
	entries := rankedIn(ownScratch(s, scratch.Data))
	for r := range s.Items(len(values.Data)/k, size+100*min(k, 10_000)) {
		row := x.Data[r*size:][:size]
		best := selectBest(entries[:room], entries[room:], row, k, largest, s)
		for first, end := range s.Stretches(0, k, 4) {
			for i := first; i < end; i++ {
				values.Data[r*k+i], indices.Data[r*k+i] = row[best[i].at], best[i].at
			}
		}
	}
}

func selectBest[T Number](entries, spare []ranked, row []T, k int, largest bool, s *Schedule) []ranked {
	var flip uint64
	if largest {
		flip = ^flip
	}
	for first, end := range s.Stretches(0, len(entries), 4) {
		for i := first; i < end; i++ {
			entries[i] = ranked{sortKey(row[i]) ^ flip, int64(i)}
		}
	}
	sortRanked(entries, spare, s)
	count, worst := k, row[entries[k-1].at]
	for first, end := range s.Stretches(len(entries), len(row), 4) {
		for i := nextRival(row[:end], first, worst, largest); i < end; i = nextRival(row[:end], i+1, worst, largest) {
			entries[count] = ranked{sortKey(row[i]) ^ flip, int64(i)}
			count++
			if count == len(entries) {
				sortRanked(entries, spare, s)
				count, worst = k, row[entries[k-1].at]
			}
		}
	}
	if count > k {
		sortRanked(entries[:count], spare, s)
	}
	return entries[:k]
}
