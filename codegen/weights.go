package codegen

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sort"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/rt/engine"
)

const (
	// WeightsFile is the file of external weights, and the first of embedded ones.
	WeightsFile = "weights.bin"
	// MaxFileBytes keeps each file of embedded weights below GitHub's limit of 100 MiB.
	MaxFileBytes = 95 << 20
	// MaxEmbedBytes is the most that is embedded: a Go program's code and data end at 2 GB.
	MaxEmbedBytes = 1536 << 20
)

const weightAlignment = 64

var padding [weightAlignment]byte

// segment is a blob: a header and a stretch of the plan's weights.
type segment struct {
	engine.Blob
	start  int // in the plan's weights
	chunks [][]byte
	pieces int // the files that it takes, all of one size
}

type weightLayout struct {
	segments  []*segment
	external  bool
	swappable *Swappable // may be nil
}

// layOutWeights cuts the weights into segments between buffers. A buffer too large for one
// file gets a segment of several, all of one size, which the linker lays side by side. That
// saves a copy at start-up: 0.4 s and 217 MiB for two tables of 108 MiB.
func layOutWeights(p *plan.Plan, options Options) *weightLayout {
	l := &weightLayout{external: options.External || options.Swappable != nil || p.WeightBytes > MaxEmbedBytes, swappable: options.Swappable}
	limit := int64(cmp.Or(options.FileBytes, MaxFileBytes))
	begin := func(start int) *segment {
		header := make([]byte, engine.BlobHeaderBytes)
		l.segments = append(l.segments, &segment{Blob: engine.Blob{Size: engine.BlobHeaderBytes}, start: start, chunks: [][]byte{header}, pieces: 1})
		return l.segments[len(l.segments)-1]
	}
	var last *segment
	if l.external {
		last = begin(0)
	}
	for _, buffer := range p.Weights {
		data := buffer.Data.Revealed().Bytes()
		if len(data) == 0 {
			continue
		}
		if last == nil || !l.external && last.Size+int64(len(data))+weightAlignment > limit {
			last = begin(buffer.Place)
		}
		last.padTo(int64(engine.BlobHeaderBytes + buffer.Place - last.start))
		last.add(data)
	}
	for _, s := range l.segments {
		if !l.external {
			s.pieces = int((s.Size + limit - 1) / limit)
		}
		unit := int64(s.pieces) * weightAlignment
		s.padTo((s.Size + unit - 1) / unit * unit)
	}
	return l
}

func (s *segment) add(chunk []byte) {
	s.chunks = append(s.chunks, chunk)
	s.Size += int64(len(chunk))
}

func (s *segment) padTo(size int64) {
	for s.Size < size {
		s.add(padding[:min(size-s.Size, weightAlignment)])
	}
}

// locate returns the segment that holds a place in the plan's weights, and the offset in it.
func (l *weightLayout) locate(place int) (index, offset int) {
	index = sort.Search(len(l.segments), func(i int) bool { return l.segments[i].start > place }) - 1
	return index, engine.BlobHeaderBytes + place - l.segments[index].start
}

// seal writes the headers, which tie the weights to the code that reads them.
func (l *weightLayout) seal(code []byte, info engine.Info) {
	if l.swappable != nil {
		l.sealSwappable(info)
		return
	}
	codeHash := sha256.Sum256(code)
	for i, s := range l.segments {
		digest := sha256.New()
		digest.Write(binary.AppendUvarint(codeHash[:], uint64(i)))
		for _, chunk := range s.chunks[1:] {
			digest.Write(chunk)
		}
		s.Identity = fmt.Sprintf("%.12x (model %.12s, onnxc %.32s)", digest.Sum(nil), cmp.Or(info.SourceHash, "unknown"), info.CompilerVersion)
		s.writeHeader()
	}
}

func (s *segment) writeHeader() {
	checksum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for _, chunk := range s.chunks[1:] {
		_, _ = checksum.Write(chunk) // a hash never fails
	}
	header := append(s.chunks[0][:0], engine.BlobMagic...)
	header = binary.LittleEndian.AppendUint32(header, engine.BlobVersion)
	header = binary.LittleEndian.AppendUint32(header, checksum.Sum32())
	header = binary.LittleEndian.AppendUint64(header, uint64(s.Size))
	copy(s.chunks[0][len(header):], s.Identity)
}

// files returns the pieces of every segment, and then any GraphFile.
func (l *weightLayout) files() []pkgdir.File {
	var files []pkgdir.File
	for _, s := range l.segments {
		room := 0
		for _, chunk := range s.chunks {
			for len(chunk) > 0 {
				if room == 0 {
					name := WeightsFile
					if len(files) > 0 {
						name = "weights_" + strconv.Itoa(len(files)+1) + ".bin"
					}
					files = append(files, pkgdir.File{Name: name})
					room = int(s.Size) / s.pieces
				}
				n, file := min(room, len(chunk)), &files[len(files)-1]
				file.Chunks = append(file.Chunks, chunk[:n])
				chunk, room = chunk[n:], room-n
			}
		}
	}
	if l.swappable != nil {
		files = append(files, pkgdir.File{Name: GraphFile, Chunks: [][]byte{l.swappable.Record}})
	}
	return files
}

func (s *segment) blob() jen.Code {
	return runtimeName("Blob").Values(jen.Id("Size").Op(":").Add(number(s.Size)), jen.Id("Identity").Op(":").Lit(s.Identity))
}

// declare adds the variables through which New finds the weights.
func (l *weightLayout) declare(file *jen.File) {
	if l.external {
		file.Line().Var().Id("weightsBlob").Op("=").Add(l.segments[0].blob())
		return
	}
	var segments []jen.Code
	files, count := l.files(), 0
	for _, s := range l.segments {
		var pieces []jen.Code
		for i, piece := range files[count : count+s.pieces] {
			count++
			variable, mark := "weightsData"+strconv.Itoa(count), uint32(0)
			if i > 0 {
				mark = engine.PieceMark(piece.Head(4096))
			}
			file.Anon("embed")
			file.Line().Comment("//go:embed " + piece.Name).Line().Var().Id(variable).Index().Byte()
			pieces = append(pieces, jen.Values(jen.Lit(piece.Name), jen.Op("&").Id(variable), number(int64(mark))))
		}
		segments = append(segments, lines(runtimeName("Blob").Op(":").Add(s.blob()), jen.Id("Pieces").Op(":").Index().Add(runtimeName("Piece")).Values(pieces...)))
	}
	if segments != nil {
		file.Line().Var().Id("weightsSegments").Op("=").Index().Add(runtimeName("Segment"), lines(segments...))
	}
}
