package recognize

import (
	"bytes"
	"errors"
	"fmt"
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

func TestReadsDrawnDigits(t *testing.T) {
	model := newModel(t)
	for _, digit := range []int{0, 2, 3, 7, 8} {
		data, err := os.ReadFile(fmt.Sprintf("../testdata/%d.png", digit))
		if err != nil {
			t.Fatal(err)
		}
		if guess, err := PNG(t.Context(), model, data); err != nil || guess.Digit != digit || guess.Probability < 0.5 {
			t.Errorf("a drawn %d gives %+v, %v", digit, guess, err)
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
		if _, err := PNG(t.Context(), model, data); !errors.Is(err, ErrImage) {
			t.Errorf("%s: got %v, want ErrImage", name, err)
		}
	}
}
