package onnx

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// bulkBytes is the size from which a tensor's elements bypass the protobuf library.
	bulkBytes = 1024
	// paddedLength is the size of a length that is filled in after its message.
	paddedLength = 5
	// headLength holds a field's tag, and the length or number that follows it.
	headLength = 2 * binary.MaxVarintLen64
	// maxTexts bounds the names and strings of a file, of which a record has several.
	maxTexts = 8 * MaxRecords
)

// skeleton returns the file's message with the elements of each large tensor replaced by
// their place in the file, because the protobuf library would copy them. It also applies
// the limits on size before anything is built, and tells truncation from other damage.
func skeleton(file *io.SectionReader, message protoreflect.MessageDescriptor) ([]byte, error) {
	s := scanner{file: file, in: bufio.NewReaderSize(io.NewSectionReader(file, 0, file.Size()), 16<<10)}
	err := s.message(message, file.Size(), 0)
	return s.out, err
}

type scanner struct {
	file           *io.SectionReader
	in             *bufio.Reader
	pos            int64
	out            []byte
	records, texts int
}

// message copies the fields from the current position up to end.
func (s *scanner) message(message protoreflect.MessageDescriptor, end int64, depth int) error {
	s.records++
	if s.records > MaxRecords {
		return fmt.Errorf("the file has more than the limit of %d records (nodes, attributes, tensors and types)", MaxRecords)
	}
	// A subgraph is three messages deep, and the innermost has types of its own.
	if depth > 5*MaxNesting+10 {
		return errNesting
	}
	fields, size := message.Fields(), end-s.pos
	for s.pos < end {
		start := s.pos
		head, _ := s.in.Peek(int(min(end-s.pos, headLength))) // a short head fails to parse below
		number, wireType, n := protowire.ConsumeTag(head)
		if n < 0 {
			return s.damaged(start)
		}
		field := fields.ByNumber(number)
		if number >= fileOffsetField {
			return s.damaged(start)
		}
		var length uint64
		var m int
		if wireType == protowire.BytesType {
			length, m = protowire.ConsumeVarint(head[n:])
		} else {
			m = protowire.ConsumeFieldValue(number, wireType, head[n:])
		}
		if m < 0 || length > uint64(end-s.pos-int64(n+m)) {
			// A field of the model itself, in its right form, that runs past the end shows a file that was cut short.
			rightForm := field != nil && (wireType == protowire.BytesType) == (field.Kind() != protoreflect.Int64Kind)
			if depth == 0 && rightForm && length <= MaxFileBytes {
				return s.truncated(start + int64(n+max(m, 1)) + int64(length))
			}
			return s.damaged(start)
		}
		body := int64(length)
		var err error
		switch {
		case wireType == protowire.BytesType && field != nil && field.Message() != nil:
			s.out = append(s.out, head[:n]...)
			s.skip(int64(n + m))
			err = s.nested(field.Message(), s.pos+body, depth+1)
		case body >= bulkBytes && body > size/2 && isBulk(field):
			s.out = protowire.AppendVarint(protowire.AppendTag(s.out, fileOffsetField, protowire.VarintType), uint64(start)+uint64(n+m))
			s.out = protowire.AppendVarint(protowire.AppendTag(s.out, fileLengthField, protowire.VarintType), length)
			s.skip(int64(n+m) + body)
		default:
			if wireType == protowire.BytesType {
				s.texts++
				if s.texts > maxTexts {
					return fmt.Errorf("the file has more than the limit of %d names and strings", maxTexts)
				}
			}
			err = s.copy(n + m + int(body))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// The numbers of Tensor.file_offset and Tensor.file_length.
const (
	fileOffsetField protowire.Number = 500000001
	fileLengthField protowire.Number = 500000002
)

var errNesting = fmt.Errorf("subgraphs or types are nested beyond the limit of %d levels", MaxNesting)

// isBulk reports whether the field holds a tensor's elements as little-endian bytes.
func isBulk(field protoreflect.FieldDescriptor) bool {
	return field != nil && field.Parent().Name() == "Tensor" &&
		(field.Name() == "raw" || field.Name() == "floats" || field.Name() == "doubles")
}

func (s *scanner) nested(message protoreflect.MessageDescriptor, end int64, depth int) error {
	s.out = append(s.out, make([]byte, paddedLength)...)
	start := len(s.out)
	if err := s.message(message, end, depth); err != nil {
		return err
	}
	length := len(s.out) - start
	for i := range paddedLength {
		s.out[start-paddedLength+i] = byte(length>>(7*i)) | 0x80
	}
	s.out[start-1] &^= 0x80
	return nil
}

func (s *scanner) copy(n int) error {
	start := len(s.out)
	s.out = slices.Grow(s.out, n)[:start+n]
	s.pos += int64(n)
	_, err := io.ReadFull(s.in, s.out[start:])
	return withoutPath(err)
}

func (s *scanner) skip(n int64) {
	s.pos += n
	if n <= int64(s.in.Buffered()) {
		_, _ = s.in.Discard(int(n)) // buffered bytes cannot fail
		return
	}
	s.in.Reset(io.NewSectionReader(s.file, s.pos, s.file.Size()-s.pos))
}

func (s *scanner) truncated(want int64) error {
	return fmt.Errorf("the file is truncated: it has %d bytes and needs at least %d; download or copy it again", s.file.Size(), want)
}

func (s *scanner) damaged(at int64) error {
	if at == 0 {
		return errors.New("not an ONNX model: the file is not a protocol buffer; download or export the model again")
	}
	return fmt.Errorf("the file is damaged or incomplete at byte %d, or is not an ONNX model; download or export the model again", at)
}
