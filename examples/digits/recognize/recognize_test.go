package recognize

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"os"
	"testing"

	"github.com/onnxc/onnxc/examples/digits/digitnet"
)

func newModel(t *testing.T) *digitnet.Model {
	model, err := digitnet.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := model.Close(); err != nil {
			t.Error(err)
		}
	})
	return model
}

func read(t *testing.T, name string) []byte {
	data, err := os.ReadFile("../testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReadsDrawnDigits(t *testing.T) {
	model := newModel(t)
	for name, digit := range map[string]int{"0.png": 0, "2.png": 2, "3.png": 3, "7.png": 7, "8.png": 8, "7_sideways.jpg": 7} {
		if guess, err := File(t.Context(), model, read(t, name)); err != nil || guess.Digit != digit || guess.Probability < 0.5 {
			t.Errorf("%s gives %+v, %v", name, guess, err)
		}
	}
}

func TestRefusesUnusableImages(t *testing.T) {
	model := newModel(t)
	blank := func(width int) []byte {
		var file bytes.Buffer
		if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 4))); err != nil {
			t.Fatal(err)
		}
		return file.Bytes()
	}
	for name, data := range map[string][]byte{"text": []byte("seven"), "blank": blank(4), "huge": blank(maxSide + 1)} {
		if _, err := File(t.Context(), model, data); !errors.Is(err, ErrImage) {
			t.Errorf("%s: got %v, want ErrImage", name, err)
		}
	}
}
