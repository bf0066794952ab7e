package textrt

import "unicode/utf8"

// Encoding is what a model takes for a text or a pair.
type Encoding struct {
	IDs, TypeIDs []int64
	Offsets      [][2]int
}

// Template is the parts of an Encoding.
type Template []Part

// Part is a special token, or the tokens of a text.
type Part struct {
	Text       int // 1 or 2 for the first or the second
	ID, TypeID int64
}

// Trim takes a token's spaces out of its offsets.
type Trim struct {
	KeepsPrefix bool // a lone space at the start is the one that the tokenizer added
}

// Encode puts one text or two in their template. If limit is positive, it cuts them to fit.
func (t *Tokenizer) Encode(limit int, texts ...string) Encoding {
	template := t.Single
	if len(texts) == 2 {
		template = t.Pair
	}
	var encoded [2]*encoder
	var counts [2]int
	for i, text := range texts {
		encoded[i] = t.run(text, request{spans: true, enough: limit})
		counts[i] = len(encoded[i].ids)
	}
	size := 0
	for _, part := range template {
		if part.Text == 0 {
			size++
		}
	}
	if limit > 0 {
		counts[0], counts[1] = share(max(limit-size, 0), counts[0], counts[1])
	}
	size += counts[0] + counts[1]
	out := Encoding{make([]int64, 0, size), make([]int64, 0, size), make([][2]int, 0, size)}
	for _, part := range template {
		if part.Text == 0 {
			out.IDs, out.TypeIDs, out.Offsets = append(out.IDs, part.ID), append(out.TypeIDs, part.TypeID), append(out.Offsets, [2]int{})
			continue
		}
		e, count := encoded[part.Text-1], counts[part.Text-1]
		out.IDs = append(out.IDs, e.ids[:count]...)
		for i, s := range e.found[:count] {
			for _, trim := range t.Trims {
				s = trim.shrink(e.text, s, i == 0)
			}
			out.TypeIDs, out.Offsets = append(out.TypeIDs, part.TypeID), append(out.Offsets, [2]int{s.from, s.to})
		}
	}
	for i := range texts {
		encoded[i].release()
	}
	if limit > 0 && len(out.IDs) > limit { // the template alone is too long
		return Encoding{out.IDs[:limit], out.TypeIDs[:limit], out.Offsets[:limit]}
	}
	return out
}

// share returns how many tokens each of two texts keeps. The longer loses first.
func share(room, first, second int) (int, int) {
	if first > second {
		second, first = share(room, second, first)
		return first, second
	}
	first = min(first, room/2)
	return first, min(second, room-first)
}

func (t Trim) shrink(text string, s span, isFirst bool) span {
	if !t.KeepsPrefix || s.leading != 1 || !isFirst && s.from > 0 {
		for n := s.leading; n > 0 && s.from < s.to; n-- {
			s.from += firstCharacterSize(text[s.from:])
		}
	}
	to := s.to
	for range s.trailing {
		if to == 0 {
			return s
		}
		_, size := utf8.DecodeLastRuneInString(text[:to])
		to -= size
	}
	s.to = max(to, s.from)
	return s
}
