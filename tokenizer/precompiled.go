package tokenizer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"

	"github.com/onnxc/onnxc/tokenizer/chars"
	"github.com/onnxc/onnxc/tokenizer/pattern"
	"github.com/onnxc/onnxc/tokenizer/tables"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

var errCharsmap = errors.New("its precompiled_charsmap is damaged")

// mostCharsmapNodes bounds the walk of a map's trie, which may have cycles. SentencePiece's maps take about 10,000.
const mostCharsmapNodes = 1 << 18

// precompiled reads a SentencePiece character map: the length of a Darts-clone double array, that array, and the
// replacements, each ended by a zero byte.
func precompiled(s *stage) ([]textrt.Stage, error) {
	var fields struct {
		Map []byte `json:"precompiled_charsmap"`
	}
	if err := read(s, &fields); err != nil || len(fields.Map) == 0 {
		return nil, err
	}
	if len(fields.Map) < 8 || uint64(binary.LittleEndian.Uint32(fields.Map)) > uint64(len(fields.Map)-4) {
		return nil, errCharsmap
	}
	size := binary.LittleEndian.Uint32(fields.Map)
	units, texts := fields.Map[4:][:size], fields.Map[4:][size:]
	const isValue = 1 << 31
	unit := func(at uint32) uint32 {
		if at >= size/4 {
			return 1<<32 - 1 // no byte leads to it, and no text lies so far on
		}
		return binary.LittleEndian.Uint32(units[4*at:])
	}
	children := func(at uint32) uint32 { return at ^ unit(at)>>10<<(unit(at)&(1<<9)>>6) }

	type node struct {
		key string
		at  uint32
	}
	keys := map[string]int{}
	var replacements []string
	for nodes, i := []node{{}}, 0; i < len(nodes); i++ {
		if len(nodes) > mostCharsmapNodes {
			return nil, errCharsmap
		}
		for b := uint32(1); b < 256; b++ {
			at := children(nodes[i].at) ^ b
			if unit(at)&(isValue|0xFF) != b {
				continue
			}
			key := nodes[i].key + string([]byte{byte(b)})
			if hasValue := unit(at)>>8&1 != 0; !hasValue {
				if len(key) < textrt.LongestCluster {
					nodes = append(nodes, node{key, at})
				}
				continue
			}
			start := unit(children(at)) &^ isValue
			if uint64(start) > uint64(len(texts)) {
				return nil, errCharsmap
			}
			text, _, _ := bytes.Cut(texts[start:], []byte{0})
			if !utf8.Valid(text) || len(text) > 1024 || len(keys) > mostCharsmapNodes {
				return nil, errCharsmap
			}
			keys[key], replacements = len(replacements), append(replacements, string(text)) // it hides all longer keys
		}
	}
	trie, err := tables.Trie(keys)
	if err != nil {
		return nil, err
	}
	clusters, err := pattern.Compile(graphemeCluster())
	return stages(&textrt.Precompiled{Keys: trie, Replacements: tables.Strings(replacements), Clusters: clusters}), err
}

// graphemeCluster matches an extended grapheme cluster of Unicode's annex 29.
func graphemeCluster() *pattern.Expr {
	known := chars.OfTable(rangetable.Assigned("17.0.0")) // the library's edition; characters.txt has a later one's classes
	class := func(name string) chars.Set { return chars.Named(name).And(known) }
	one := func(name string) *pattern.Expr { return pattern.One(class(name)) }
	either, sequence, star, plus := pattern.Either, pattern.Sequence, pattern.Star, pattern.Plus
	control, joiner := chars.Union(chars.Named("GCB=Control"), chars.Of("\r\n")), chars.Of("\u200D")
	syllables := chars.Set{{First: 0xAC00, Last: 0xD7A3}}
	lead, vowel, tail := one("GCB=L"), one("GCB=V"), one("GCB=T")
	vowels := either(plus(vowel), sequence(one("GCB=LV"), star(vowel)), pattern.One(syllables))
	indicator := pattern.One(chars.Set{{First: 0x1F1E6, Last: 0x1F1FF}})
	picture, consonant := one("Extended_Pictographic"), one("InCB=Consonant")
	links := star(pattern.One(chars.Union(class("InCB=Extend"), class("InCB=Linker"))))
	core := either(
		sequence(star(lead), vowels, star(tail)), plus(lead), plus(tail),
		sequence(indicator, indicator),
		sequence(picture, star(sequence(star(one("GCB=Extend")), pattern.One(joiner), picture))),
		sequence(consonant, star(sequence(links, one("InCB=Linker"), links, consonant))),
		pattern.One(control.Not()),
	)
	marks := pattern.One(chars.Union(class("GCB=Extend"), class("GCB=SpacingMark"), joiner))
	return either(
		sequence(pattern.One(chars.Of("\r")), pattern.One(chars.Of("\n"))),
		pattern.One(control),
		sequence(star(one("GCB=Prepend")), core, star(marks)),
	)
}
