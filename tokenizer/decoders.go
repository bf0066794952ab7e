package tokenizer

import (
	"slices"

	"github.com/onnxc/onnxc/tokenizer/tables"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

func decoder(s *stage) ([]textrt.DecoderStage, error) {
	var fields struct {
		Prefix, Suffix, Content string
		Cleanup                 bool
		Start, Stop             int32
		Blank                   string `json:"pad_token"`
		WordDelimiter           string `json:"word_delimiter_token"`
	}
	err := read(s, &fields)
	if err != nil {
		return nil, err
	}
	var d textrt.DecoderStage
	switch s.Type {
	case "ByteLevel":
		characters := byteCharacters()
		bytes := make([]uint16, slices.Max(characters)+1)
		for b, r := range characters {
			bytes[r] = uint16(b + 1)
		}
		d = &textrt.ByteLevelDecoder{Bytes: tables.Numbers(bytes)}
	case "ByteFallback":
		d = &textrt.ByteFallback{}
	case "Fuse":
		d = &textrt.Fuse{}
	case "WordPiece":
		d = &textrt.WordPieceDecoder{Prefix: fields.Prefix, Cleanup: fields.Cleanup}
	case "BPEDecoder":
		d = &textrt.SpaceMark{Mark: fields.Suffix, DropLast: true}
	case "CTC":
		d = &textrt.CTC{Blank: fields.Blank, WordDelimiter: fields.WordDelimiter, Cleanup: fields.Cleanup}
	case "Strip":
		d, err = &textrt.StripDecoder{Content: fields.Content, Start: int(fields.Start), Stop: int(fields.Stop)}, checkCharacter("content", fields.Content)
	case "Metaspace":
		var m metaspace
		m, err = readMetaspace(s)
		d = &textrt.SpaceMark{Mark: m.Replacement, DropFirst: m.Scheme != "never"}
	case "Replace":
		replace := new(textrt.ReplaceDecoder)
		replace.Pattern, replace.Content, err = readReplace(s)
		d = replace
	default:
		err = errUnknownStage
	}
	return []textrt.DecoderStage{d}, err
}
