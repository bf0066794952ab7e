// Package picturefile reads pictures from files, and turns a JPEG as its EXIF says.
package picturefile

import (
	"errors"
	"fmt"
	"image"
	"os"

	"github.com/disintegration/imaging"
)

// maxPixels is above what any camera gives, and bounds the memory that a small file can ask for.
const maxPixels = 1 << 28

// Check returns an error unless the file starts like a picture that Read takes.
func Check(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	size, _, err := image.DecodeConfig(file)
	switch err = errors.Join(err, file.Close()); {
	case errors.Is(err, image.ErrFormat):
		return fmt.Errorf("%s: is no JPEG, PNG, GIF, BMP or TIFF picture", path)
	case err != nil:
		return fmt.Errorf("%s: the picture cannot be read: %w", path, err)
	case int64(size.Width)*int64(size.Height) > maxPixels:
		return fmt.Errorf("%s: the picture has %d by %d pixels; the limit is %d in all", path, size.Width, size.Height, maxPixels)
	}
	return nil
}

// Read returns the picture in a file. Like Pillow, it ignores a colour profile.
func Read(path string) (image.Image, error) {
	if err := Check(path); err != nil {
		return nil, err
	}
	picture, err := imaging.Open(path, imaging.AutoOrientation(true))
	if err != nil {
		return nil, fmt.Errorf("%s: the picture cannot be read: %w", path, err)
	}
	return picture, nil
}
