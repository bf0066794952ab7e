package textrt

import "unicode/utf8"

// rewriter makes a changed copy of a piece, from left to right. Where nothing changes, nothing is copied.
type rewriter struct {
	in      piece
	out     source
	done    int // bytes of in that out accounts for
	changed bool
	tracks  bool // out has origins
}

func (e *encoder) rewrite(frame int, p piece) *rewriter {
	w := &e.frames[frame].rewriter
	w.in, w.done, w.changed, w.tracks = p, 0, false, e.spans || e.tokenizer.NeedsOrigins
	w.out.text, w.out.origins = w.out.text[:0], w.out.origins[:0]
	return w
}

// remove keeps what lies before a range, and drops the range.
func (w *rewriter) remove(from, to int) {
	if from > w.done {
		kept := w.in.part(w.done, from)
		w.out.text = append(w.out.text, kept.bytes()...)
		if w.tracks && len(kept.source.origins) > 0 {
			w.out.origins = append(w.out.origins, kept.source.origins[kept.from:kept.to]...)
		} else if w.tracks {
			origins := w.out.origins
			for at := kept.from; at < kept.to; at++ {
				origins = append(origins, at)
			}
			w.out.origins = origins
		}
	}
	w.done, w.changed = to, true
}

// replace puts text in place of a range. It stands for the character at a byte of the piece.
func (w *rewriter) replace(from, to int, text string, at int) {
	w.remove(from, to)
	w.out.text = append(w.out.text, text...)
	w.align(at)
}

// align lets what has just been appended stand for the character at a byte of the piece.
func (w *rewriter) align(at int) {
	if !w.tracks {
		return
	}
	origin := w.in.origin(at)
	for len(w.out.origins) < len(w.out.text) {
		w.out.origins = append(w.out.origins, origin)
	}
}

func (w *rewriter) result() piece {
	if !w.changed {
		return w.in
	}
	end := w.in.to - w.in.from
	w.remove(end, end)
	return piece{&w.out, 0, len(w.out.text)}
}

// change is a new character, and how many old ones it uses up.
type change struct {
	r     rune
	uses  int32
	class uint8 // of combining, where that matters
}

// transform puts characters in place of a range. As in Hugging Face's library, they are aligned by counting:
// each stands for the next old character or, if it uses none, for the last.
func (w *rewriter) transform(from, to int, changes []change) {
	w.remove(from, to)
	old := w.in.bytes()
	for _, c := range changes {
		w.out.text = utf8.AppendRune(w.out.text, c.r)
		if !w.tracks {
			continue
		}
		if c.uses == 0 || from == to {
			w.align(max(from-1, 0))
		} else {
			w.align(from)
		}
		for n := c.uses; n > 0 && from < to; n-- {
			from += runeSize(old[from])
		}
	}
}
