package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/onnxc/onnxc/tokenizer/tables"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

// merge makes one token of two. Its rank is its place in a list.
type merge struct{ left, right, result int }

func (c *Compiled) bpe(m *model, v *vocabulary) (*textrt.Words, error) {
	if m.Dropout != 0 {
		return nil, errors.New("dropout, which makes tokens random, is not supported; set it to null")
	}
	merges, err := readMerges(m, v)
	if err != nil {
		return nil, err
	}
	stage := &textrt.BPE{Characters: characterTokens(m, v), Prefix: m.Prefix, Suffix: m.Suffix, FuseUnknown: m.FuseUnknown}
	if stage.Unknown, err = m.unknown(v); err != nil && m.UnknownToken != nil {
		c.noteNoUnknown()
	}
	standIns := map[int]bool{stage.Unknown: true} // tokens that are not the text that they are made from
	if m.ByteFallback {
		stage.Bytes = v.byteTokens()
		for b := range 256 {
			if id, ok := v.ids[byteName(b)]; ok {
				standIns[id] = true
			}
		}
	}
	setMerges(stage, merges)

	// Whatever stands around it, a token comes about by the merges that its own text goes through. So if its
	// name tells that text, it has at most one merge that is ever made.
	var whole []int
	made, derive := make([]bool, len(merges)), stage.Deriver()
	for _, id := range v.textIDs() {
		word, ends := strings.CutSuffix(v.names[id], m.Suffix)
		if got, rank := derive(word); ends && got == id && !standIns[id] {
			if whole = append(whole, id); rank >= 0 {
				made[rank] = true
			}
		}
	}
	words := &textrt.Words{Model: stage}
	if m.Prefix == "" && m.Suffix == "" && !slices.ContainsFunc(merges, func(m merge) bool { return standIns[m.left] || standIns[m.right] || standIns[m.result] }) {
		var kept []merge
		for rank, merge := range merges {
			if made[rank] {
				kept = append(kept, merge)
			}
		}
		setMerges(stage, kept)
		if m.ByteFallback && !m.IgnoreMerges && v.coversAllText() {
			words.Joins = joins(kept, v)
		}
	}
	if stage.WholeSuffix = m.Suffix; m.IgnoreMerges {
		whole, stage.WholeSuffix = v.textIDs(), ""
	}
	stage.Whole = tables.Dictionary(v.names, whole)
	return words, nil
}

// readMerges returns the merges by rank. Of two that join the same tokens, the later counts.
func readMerges(m *model, v *vocabulary) ([]merge, error) {
	var pairs [][]string
	var lines []string // as older files have them
	if json.Unmarshal(m.Merges, &lines) == nil {
		for _, line := range lines {
			if !strings.HasPrefix(line, "#version") {
				pairs = append(pairs, strings.Split(line, " "))
			}
		}
	} else if json.Unmarshal(m.Merges, &pairs) != nil {
		return nil, errors.New("its merges are no list of pairs")
	}
	if len(pairs) > mostIDs {
		return nil, fmt.Errorf("it has %d merges, and the limit is %d", len(pairs), mostIDs)
	}
	var merges []merge
	seen := make(map[[2]int]bool, len(pairs))
	for i, pair := range slices.Backward(pairs) {
		if len(pair) != 2 || len(pair[1]) < len(m.Prefix) {
			return nil, fmt.Errorf("merge %d is %.50q, which is no pair", i+1, pair)
		}
		var ids [3]int
		for j, name := range []string{pair[0], pair[1], pair[0] + pair[1][len(m.Prefix):]} {
			var ok bool
			if ids[j], ok = v.ids[name]; !ok {
				return nil, fmt.Errorf("merge %d needs the token %.50q, which is not in its vocab", i+1, name)
			}
		}
		if key := [2]int(ids[:]); !seen[key] && v.isText(v.names[ids[2]]) {
			seen[key], merges = true, append(merges, merge{ids[0], ids[1], ids[2]})
		}
	}
	slices.Reverse(merges)
	return merges, nil
}

func setMerges(stage *textrt.BPE, merges []merge) {
	ranks, results := make([]tables.Pair, len(merges)), make([]uint32, len(merges))
	for rank, m := range merges {
		ranks[rank], results[rank] = tables.Pair{First: m.left, Second: m.right, Value: rank}, uint32(m.result)
	}
	stage.Ranks, stage.Results = tables.Pairs(ranks), tables.Numbers(results)
}

// characterTokens returns the token of each character, for each place in a word.
func characterTokens(m *model, v *vocabulary) textrt.Pairs {
	var pairs []tables.Pair
	for _, id := range v.textIDs() {
		for place := range (textrt.Continues | textrt.Ends) + 1 {
			text, fits := v.names[id], true
			if place&textrt.Continues != 0 {
				text, fits = strings.CutPrefix(text, m.Prefix)
				fits = fits && m.Prefix != ""
			}
			if place&textrt.Ends != 0 && fits {
				text, fits = strings.CutSuffix(text, m.Suffix)
				fits = fits && m.Suffix != ""
			}
			if r, size := utf8.DecodeRuneInString(text); fits && size > 0 && size == len(text) {
				pairs = append(pairs, tables.Pair{First: place, Second: int(r), Value: id})
			}
		}
	}
	return tables.Pairs(pairs)
}

// coversAllText reports whether each character is a token, or has tokens for its bytes.
func (v *vocabulary) coversAllText() bool {
	for b := range 0xF5 { // UTF-8 has no greater byte, and neither C0 nor C1
		_, asByte := v.ids[byteName(b)]
		_, asCharacter := v.ids[string([]byte{byte(b)})]
		if !asByte && !asCharacter && b != 0xC0 && b != 0xC1 {
			return false
		}
	}
	return true
}

func joins(merges []merge, v *vocabulary) textrt.Table {
	bits := make([]bool, textrt.JoinBits)
	for _, m := range merges {
		left, _ := utf8.DecodeLastRuneInString(v.names[m.left])
		right, _ := utf8.DecodeRuneInString(v.names[m.right])
		bits[textrt.JoinBit(left, right)] = true
	}
	return tables.Bits(bits)
}
