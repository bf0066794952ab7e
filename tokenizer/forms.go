package tokenizer

import (
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"

	"github.com/onnxc/onnxc/tokenizer/chars"
	"github.com/onnxc/onnxc/tokenizer/tables"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

// unicode9 returns the characters that the library's normal forms and scripts know. They leave later ones alone.
func unicode9() chars.Set { return chars.OfTable(rangetable.Assigned("9.0.0")) }

// normalForm tabulates a form. Package norm cannot do the work itself: it knows later characters, tells no
// offsets, and breaks up long runs of marks.
func normalForm(form norm.Form) textrt.Stage {
	decomposing, composes := form, form == norm.NFC || form == norm.NFKC
	if composes {
		decomposing = map[norm.Form]norm.Form{norm.NFC: norm.NFD, norm.NFKC: norm.NFKD}[form]
	}
	properties, indices := new(tables.Runes), new(tables.Runes)
	var decomposed []string
	var compositions []tables.Pair
	privateOrSurrogate := chars.Union(chars.Named("Co"), chars.Set{{First: 0xD800, Last: 0xDFFF}})
	for r := range unicode9().And(privateOrSurrogate.Not()).All() {
		text := string(r)
		p := decomposing.PropertiesString(text)
		if parts := p.Decomposition(); parts != nil { // a Hangul syllable has none
			decomposed = append(decomposed, decomposing.String(text))
			indices[r] = uint16(len(decomposed))
		}
		properties[r] |= uint16(p.CCC())
		if p.CCC() != 0 || form.String(text) != text {
			properties[r] |= textrt.Unstable
		}
		if parts := []rune(norm.NFD.String(text)); composes && len(parts) > 1 && norm.NFC.String(text) == text {
			last := parts[len(parts)-1]
			properties[last] |= textrt.Unstable
			if indices[r] != 0 {
				first := []rune(norm.NFC.String(string(parts[:len(parts)-1])))[0]
				compositions = append(compositions, tables.Pair{First: int(first), Second: int(last), Value: int(r)})
			}
		}
	}
	stage := &textrt.NormalForm{Properties: properties.Table(), Decompositions: indices.Table(), Decomposed: tables.Strings(decomposed)}
	if composes {
		stage.Compositions = new(tables.Pairs(compositions))
	}
	return stage
}
