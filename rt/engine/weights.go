package engine

import (
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

// A blob of weights starts with a header, whose numbers are little-endian:
//
//	  0  BlobMagic
//	  8  format version, 4 bytes
//	 12  CRC-32C of what follows the header, 4 bytes
//	 16  size of the whole blob, 8 bytes
//	 24  identity, as text padded with zeros
//	128  the weights
const (
	BlobMagic       = "ONNXCWTS"
	BlobVersion     = 1
	BlobHeaderBytes = 128
)

// Blob describes the weights that the code was generated for.
type Blob struct {
	Size int64
	// Identity is a digest of the weights and the code, then words that help people tell blobs apart.
	Identity string
}

func littleEndian(bytes string) (n int64) {
	for i := range len(bytes) {
		n |= int64(bytes[i]) << (8 * i)
	}
	return n
}

const otherWeights = "holds the weights "

// Mismatch says how a file of this size that starts with head differs from the blob, or returns "".
func (b *Blob) Mismatch(head string, size int64) string {
	switch {
	case strings.HasPrefix(head, "version https://git-lfs"):
		return "is a Git LFS pointer, which git lfs pull replaces by the weights"
	case !strings.HasPrefix(head, BlobMagic) && !strings.HasPrefix(BlobMagic, head):
		return "is not a file of onnxc weights: it starts with " + strconv.Quote(head[:min(len(head), len(BlobMagic))])
	case len(head) < BlobHeaderBytes:
		return "is truncated to " + strconv.FormatInt(size, 10) + " bytes"
	case littleEndian(head[8:12]) != BlobVersion:
		return "has format version " + strconv.FormatInt(littleEndian(head[8:12]), 10)
	}
	switch identity, _, _ := strings.Cut(head[24:BlobHeaderBytes], "\x00"); {
	case identity != b.Identity:
		return otherWeights + strconv.Quote(identity)
	case size < b.Size:
		return "is truncated to " + strconv.FormatInt(size, 10) + " bytes"
	case size > b.Size || littleEndian(head[16:24]) != size:
		return "is corrupt: it has " + strconv.FormatInt(size, 10) + " bytes, and its header says " + strconv.FormatInt(littleEndian(head[16:24]), 10)
	}
	return ""
}

func (b *Blob) refusal(e *Engine, name, problem string) error {
	return e.Error(nil, name+" "+problem+"; the code needs "+b.describe()+"; regenerate the code and its weights together with onnxc compile")
}

func (b *Blob) describe() string {
	return "the weights " + strconv.Quote(b.Identity) + " in format version " + strconv.Itoa(BlobVersion) + ", " + strconv.FormatInt(b.Size, 10) + " bytes"
}

// Segment is a blob inside the program. One that is too large for a file is cut into equal pieces.
type Segment struct {
	Blob
	Pieces []Piece

	once sync.Once
	data unsafe.Pointer
}

// Piece is an embedded file.
type Piece struct {
	Name string
	Data *[]byte
	Mark uint32 // PieceMark of any but the first, which has the header
}

// PieceMark is the FNV-1a hash of the first page of a piece.
func PieceMark(data []byte) uint32 {
	mark := uint32(2166136261)
	for _, b := range data[:min(len(data), 4096)] {
		mark = (mark ^ uint32(b)) * 16777619
	}
	return mark
}

func bytesAsText(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// Embed checks the headers of the package's own weights and uses them where they lie.
func (e *Engine) Embed(segments []Segment) error {
	for k := range segments {
		s := &segments[k]
		first := *s.Pieces[0].Data
		if problem := s.Mismatch(bytesAsText(first), int64(len(first))*int64(len(s.Pieces))); problem != "" {
			return s.refusal(e, s.Pieces[0].Name, problem)
		}
		for _, piece := range s.Pieces[1:] {
			if len(*piece.Data) != len(first) || PieceMark(*piece.Data) != piece.Mark {
				return s.refusal(e, piece.Name, "does not continue "+s.Pieces[0].Name+
					": it is foreign, truncated or a Git LFS pointer, with "+strconv.Itoa(len(*piece.Data))+" bytes")
			}
		}
		s.once.Do(s.locate)
		e.segments[k] = s.data
		if Instrumented {
			e.segments[k] = allocateBytes(int(s.Size), false)
			moveBytes(e.segments[k], s.data, int(s.Size), false)
		}
	}
	return nil
}

// locate finds the segment in one aligned stretch of memory. The linker aligns large byte
// slices as far as the processor cares and puts those of one size side by side, but promises
// neither, so failing that the segment is copied, once for the process.
func (s *Segment) locate() {
	size := len(*s.Pieces[0].Data)
	s.data = unsafe.Pointer(unsafe.SliceData(*s.Pieces[0].Data))
	usable := uintptr(s.data)%8 == 0
	for i, piece := range s.Pieces {
		usable = usable && uintptr(unsafe.Pointer(unsafe.SliceData(*piece.Data))) == uintptr(s.data)+uintptr(i*size)
	}
	if !usable {
		s.data = allocateBytes(size*len(s.Pieces), false)
		for i, piece := range s.Pieces {
			copy(Elements[byte](unsafe.Add(s.data, i*size), size), *piece.Data)
		}
	}
}
