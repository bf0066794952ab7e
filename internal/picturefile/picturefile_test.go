package picturefile

import (
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Upright, the photo is red above blue.
func TestAPhotoIsTurnedAsItsEXIFSays(t *testing.T) {
	picture, err := Read("testdata/turned.jpg")
	if err != nil {
		t.Fatal(err)
	}
	red, _, _, _ := picture.At(12, 4).RGBA()
	_, _, blue, _ := picture.At(4, 28).RGBA()
	if picture.Bounds() != image.Rect(0, 0, 16, 32) || red>>8 < 250 || blue>>8 < 250 {
		t.Errorf("it has the bounds %v, red %d above and blue %d below", picture.Bounds(), red>>8, blue>>8)
	}
}

func TestARefusalNamesTheFileAndTheCause(t *testing.T) {
	jpeg, err := os.ReadFile("testdata/turned.jpg")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "is no JPEG"},
		{[]byte("cat\ndog\n"), "is no JPEG"},
		{jpeg[:len(jpeg)-8], "cannot be read"},
		{slices.Concat([]byte("GIF89a"), []byte{255, 255, 255, 255, 0, 0, 0}), "65535 by 65535 pixels"},
	} {
		path := filepath.Join(t.TempDir(), "photo.jpg")
		if err := os.WriteFile(path, c.data, 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
