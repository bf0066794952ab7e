package sound

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func tone(hertz, rate, length int) []float64 {
	samples := make([]float64, length)
	for i := range samples {
		samples[i] = 0.5 * math.Sin(2*math.Pi*float64(hertz)*float64(i)/float64(rate))
	}
	return samples
}

// form is a way to save a WAV file.
type form struct {
	tag, bits, channels, rate int // tag 1 is integers, and 3 floats
	extensible, piped         bool
}

// save writes a file by hand. The last channel is louder and the first softer, so only their mean is the samples.
func (f form) save(t *testing.T, samples []float64) string {
	var data []byte
	for _, mean := range samples {
		for channel := range f.channels {
			switch v := mean * 2 * float64(channel+1) / float64(f.channels+1); {
			case f.tag == 3 && f.bits == 64:
				data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
			case f.tag == 3:
				data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(v)))
			case f.bits == 8:
				data = append(data, byte(128+math.Round(v*128)))
			default:
				data = append(data, binary.LittleEndian.AppendUint32(nil, uint32(int32(math.Round(math.Ldexp(v, f.bits-1)))))[:f.bits/8]...)
			}
		}
	}
	short := func(n int) []byte { return binary.LittleEndian.AppendUint16(nil, uint16(n)) }
	long := func(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }
	chunk := func(name string, sized bool, body ...[]byte) []byte {
		size := long(-1) // what FFmpeg writes where it cannot seek
		if sized {
			size = long(len(slices.Concat(body...)))
		}
		return slices.Concat([]byte(name), size, slices.Concat(body...))
	}
	frame := f.channels * f.bits / 8
	fields := slices.Concat(short(f.channels), long(f.rate), long(f.rate*frame), short(frame), short(f.bits))
	format := chunk("fmt ", true, short(f.tag), fields)
	if f.extensible {
		guid := "\x00\x00\x00\x00\x10\x00\x80\x00\x00\xAA\x00\x38\x9B\x71"
		format = chunk("fmt ", true, short(0xFFFE), fields, short(22), short(f.bits), long(1<<f.channels-1), short(f.tag), []byte(guid))
	}
	list := chunk("LIST", true, []byte("INFO"), chunk("ISFT", true, []byte("Lavf\x00\x00")))
	return write(t, chunk("RIFF", !f.piped, []byte("WAVE"), format, list, chunk("data", !f.piped, data)))
}

func write(t *testing.T, file []byte) string {
	path := filepath.Join(t.TempDir(), "sound.wav")
	if err := os.WriteFile(path, file, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// checkClose ignores the ends, where the filter reaches into silence.
func checkClose(t *testing.T, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d samples, want %d", len(got), len(want))
	}
	for i := 100; i < len(want)-100; i++ {
		if !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Fatalf("sample %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func TestReadsEveryForm(t *testing.T) {
	for name, f := range map[string]form{
		"8 bits":           {tag: 1, bits: 8, channels: 1, rate: 8000},
		"16 bits":          {tag: 1, bits: 16, channels: 2, rate: 44100},
		"24 bits":          {tag: 1, bits: 24, channels: 1, rate: 16000},
		"32 bits":          {tag: 1, bits: 32, channels: 2, rate: 22050},
		"float":            {tag: 3, bits: 32, channels: 1, rate: 48000},
		"double":           {tag: 3, bits: 64, channels: 2, rate: 96000},
		"extensible":       {tag: 1, bits: 24, channels: 2, rate: 48000, extensible: true},
		"extensible float": {tag: 3, bits: 32, channels: 1, rate: 11025, extensible: true},
		"5.1":              {tag: 1, bits: 16, channels: 6, rate: 48000, extensible: true},
		"piped":            {tag: 1, bits: 16, channels: 1, rate: 16000, piped: true},
		"odd rate":         {tag: 1, bits: 16, channels: 1, rate: 44101},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Read(f.save(t, tone(440, f.rate, f.rate)), 16000)
			if err != nil {
				t.Fatal(err)
			}
			checkClose(t, got, tone(440, 16000, 16000), 1e-4+math.Ldexp(2, -f.bits))
		})
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for cause, path := range map[string]string{
		"0x0011":             form{tag: 0x11, bits: 16, channels: 1, rate: 8000}.save(t, tone(440, 8000, 100)), // ADPCM
		"1 samples a second": form{tag: 1, bits: 16, channels: 1, rate: 1}.save(t, tone(440, 8000, 100)),
		"not a RIFF":         write(t, append([]byte("ID3"), bytes.Repeat([]byte{1}, 100)...)),
		"corrupt":            write(t, []byte("RIFF\xFF\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00")),
	} {
		if _, err := Read(path, 16000); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q and the path", err, cause)
		}
	}
}

func TestHighTonesDoNotFoldBack(t *testing.T) {
	for _, rate := range []int{32000, 44100, 48000} {
		checkClose(t, Resample(tone(6700, rate, rate), rate, 16000), tone(6700, 16000, 16000), 0.5*0.01)
		for _, hertz := range []int{8050, 12000, 15000} {
			checkClose(t, Resample(tone(hertz, rate, rate), rate, 16000), make([]float64, 16000), 0.5*math.Pow(10, -70.0/20))
		}
	}
}

func TestResamplesShortSounds(t *testing.T) {
	for length, want := range []int{0, 1, 1, 2, 2} {
		if got := Resample(make([]float64, length), 44100, 16000); len(got) != want {
			t.Errorf("%d samples became %d, want %d", length, len(got), want)
		}
	}
}

func TestWriteClipsAndReadsBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.wav")
	if err := Write(path, []float64{0.25, -3, 3}, 16000); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(path, 16000); err != nil || !slices.Equal(got, []float64{0.25, -1, 32767.0 / 32768}) {
		t.Errorf("got %v, %v", got, err)
	}
}
