// Package sound reads and writes the WAV files of the examples, as one channel of samples from -1 to 1.
package sound

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"

	"github.com/tphakala/go-wav/pcm"
)

// A header that is damaged could otherwise ask for any amount of memory.
const leastRate, mostRate = 1_000, 768_000

// Read returns the mean of a file's channels, with so many samples a second.
func Read(path string, rate int) ([]float64, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, info, err := pcm.DecodeInterleavedBytes(file, pcm.WithConvertTo(32))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if info.SampleRate < leastRate || info.SampleRate > mostRate {
		return nil, fmt.Errorf("%s has %d samples a second; want %d to %d", path, info.SampleRate, leastRate, mostRate)
	}
	samples := make([]float64, len(data)/4/info.Channels)
	for i := range len(samples) * info.Channels {
		samples[i/info.Channels] += float64(int32(binary.LittleEndian.Uint32(data[4*i:]))) / (1 << 31) / float64(info.Channels)
	}
	return Resample(samples, info.SampleRate, rate), nil
}

// Write saves samples in 16 bits.
func Write(path string, samples []float64, rate int) error {
	var data []byte
	for _, v := range samples {
		data = binary.LittleEndian.AppendUint16(data, uint16(int16(min(max(math.Round(v*(1<<15)), math.MinInt16), math.MaxInt16))))
	}
	var file bytes.Buffer
	if err := pcm.EncodeInterleaved(&file, pcm.Config{SampleRate: rate, BitDepth: 16, Channels: 1}, data); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
