package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/ir"
)

// The format is handled here because npyio panics on a damaged header, has no float16,
// and cannot write a shape known only at run time. The tests check us against it.

const npyMagic = "\x93NUMPY"

var npyTypes = map[string]ir.DType{
	"b1": ir.Bool, "f2": ir.Float16, "f4": ir.Float32, "f8": ir.Float64,
	"i1": ir.Int8, "i2": ir.Int16, "i4": ir.Int32, "i8": ir.Int64,
	"u1": ir.Uint8, "u2": ir.Uint16, "u4": ir.Uint32, "u8": ir.Uint64,
}

var (
	npyDescr = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]+)['"]|\[)`)
	npyOrder = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)

	errHeader = errors.New("its .npy header is damaged or truncated; save the array again")
)

type npyHeader struct {
	descr              string // without the byte order
	bigEndian, fortran bool
	dims               []int64
}

// ParseNPY reads a NumPy array of numbers, booleans or strings, in either byte and axis order.
func ParseNPY(data []byte) (*ir.Tensor, error) {
	h, body, err := parseHeader(data)
	if err != nil {
		return nil, err
	}
	elem, width, unit, err := h.element()
	if err != nil {
		return nil, err
	}
	shape, count, err := onnx.CheckShape(elem, h.dims)
	if err != nil {
		return nil, err
	}
	switch want := count * int64(width); {
	case int64(len(body)) < want:
		return nil, fmt.Errorf("the file is truncated: shape %v needs %d bytes of data, and it has %d", shape, want, len(body))
	case int64(len(body)) > want:
		return nil, fmt.Errorf("%d bytes follow its array of shape %v; save one array to a file", int64(len(body))-want, shape)
	}
	if h.fortran {
		body = toRowMajor(body, shape, width)
	}
	if h.bigEndian {
		body = slices.Clone(body)
		for word := range slices.Chunk(body, unit) {
			slices.Reverse(word)
		}
	}
	t := ir.NewTensor(elem, shape...)
	if elem != ir.String {
		return t, onnx.ReadElements(bytes.NewReader(body), t)
	}
	texts := ir.Data[string](t)
	for i := range texts {
		texts[i] = decodeText(body[i*width:(i+1)*width], unit)
	}
	return t, nil
}

func parseHeader(data []byte) (h npyHeader, body []byte, err error) {
	rest, ok := bytes.CutPrefix(data, []byte(npyMagic))
	if !ok {
		return h, nil, errors.New("is not a NumPy .npy file; save the array with numpy.save")
	}
	// Two bytes of version come next, and then the header's length in two or four.
	if len(rest) < 6 {
		return h, nil, errHeader
	}
	var length uint64
	switch version := rest[0]; version {
	case 1:
		length, rest = uint64(binary.LittleEndian.Uint16(rest[2:])), rest[4:]
	case 2, 3:
		length, rest = uint64(binary.LittleEndian.Uint32(rest[2:])), rest[6:]
	default:
		return h, nil, fmt.Errorf("its .npy format version %d is unknown", version)
	}
	if length > uint64(len(rest)) {
		return h, nil, errHeader
	}
	text := string(rest[:length])
	descr, order, shape := npyDescr.FindStringSubmatch(text), npyOrder.FindStringSubmatch(text), npyShape.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return h, nil, errHeader
	}
	h = npyHeader{descr: descr[2], bigEndian: descr[1] == ">", fortran: order[1] == "True"}
	for _, field := range strings.Fields(strings.ReplaceAll(shape[1], ",", " ")) {
		size, err := strconv.ParseInt(strings.TrimSuffix(field, "L"), 10, 64)
		if err != nil {
			return h, nil, errHeader
		}
		h.dims = append(h.dims, size)
	}
	return h, rest[length:], nil
}

// element returns the type, the bytes of an element, and the bytes that byte order applies to.
func (h npyHeader) element() (elem ir.DType, width, unit int, err error) {
	if elem, ok := npyTypes[h.descr]; ok {
		return elem, elem.Bits() / 8, elem.Bits() / 8, nil
	}
	if h.descr == "" {
		return 0, 0, 0, errors.New("it is a structured array; save one of its fields")
	}
	const maxLength = 1 << 24
	length, _ := strconv.Atoi(h.descr[1:]) // zero is refused below
	switch kind := h.descr[0]; {
	case kind == 'O':
		return 0, 0, 0, errors.New("it holds pickled Python objects; convert it with astype(str) or astype(numpy.float32) before saving")
	case kind == 'S' && length > 0 && length < maxLength:
		return ir.String, length, 1, nil
	case kind == 'U' && length > 0 && length < maxLength:
		return ir.String, 4 * length, 4, nil
	}
	return 0, 0, 0, fmt.Errorf("its dtype %q is not supported; convert it with astype(numpy.float32) before saving", h.descr)
}

// toRowMajor reorders elements of this width from Fortran's order, in which the first axis runs fastest.
func toRowMajor(data []byte, shape []int, width int) []byte {
	out := make([]byte, len(data))
	for i := range len(data) / width {
		at, rest := 0, i
		for _, size := range shape {
			at, rest = at*size+rest%size, rest/size
		}
		copy(out[at*width:], data[i*width:(i+1)*width])
	}
	return out
}

// decodeText reads bytes or UTF-32, padded with zeros.
func decodeText(data []byte, unit int) string {
	if unit == 4 {
		var text []byte
		for word := range slices.Chunk(data, 4) {
			text = utf8.AppendRune(text, rune(binary.LittleEndian.Uint32(word)))
		}
		data = text
	}
	return string(bytes.TrimRight(data, "\x00"))
}

// EncodeNPY returns t as a .npy file, with a narrow type widened to its storage type.
func EncodeNPY(t *ir.Tensor) []byte {
	var descr string
	var body []byte
	if t.Elem == ir.String {
		descr, body = encodeTexts(ir.Data[string](t))
	} else {
		for name, elem := range npyTypes {
			if elem == t.Elem.Storage() {
				descr, body = "<"+name, t.Bytes()
			}
		}
		if t.Elem.Size() == 1 {
			descr = "|" + descr[1:]
		}
	}
	shape := strings.ReplaceAll(strings.Trim(fmt.Sprint(t.Shape), "[]"), " ", ", ")
	if len(t.Shape) == 1 {
		shape += ","
	}
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, shape)
	const prefix = len(npyMagic) + 4 // with the version and the header's length
	const alignment = 64             // of the data
	header += strings.Repeat(" ", alignment-1-(prefix+len(header))%alignment) + "\n"
	file := binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header)))
	return slices.Concat(file, []byte(header), body)
}

// encodeTexts gives NumPy's str type or, if any text is not UTF-8, its bytes type.
func encodeTexts(texts []string) (descr string, body []byte) {
	unicode := !slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) })
	encoded, width := make([][]byte, len(texts)), 4
	for i, text := range texts {
		encoded[i] = []byte(text)
		if unicode {
			encoded[i] = ir.VectorOf([]rune(text)...).Bytes()
		}
		width = max(width, len(encoded[i]))
	}
	body = make([]byte, len(texts)*width)
	for i, text := range encoded {
		copy(body[i*width:], text)
	}
	if unicode {
		return fmt.Sprintf("<U%d", width/4), body
	}
	return fmt.Sprintf("|S%d", width), body
}

// NPYFile returns t as a file to write, which replaces only another NumPy array.
func NPYFile(path string, t *ir.Tensor) outfile.File {
	return outfile.File{Path: path, Kind: outfile.Marked("a NumPy array", npyMagic), Contents: bytes.NewReader(EncodeNPY(t))}
}

// WriteNPY saves t as EncodeNPY gives it.
func WriteNPY(path string, t *ir.Tensor) error { return outfile.Write(NPYFile(path, t)) }
