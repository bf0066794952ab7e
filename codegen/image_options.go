package codegen

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/codegen/kernel/pixels"
)

// imageOptions is what follows an input's name in --image.
type imageOptions struct {
	order                                  pixels.Order
	scale, mean, std, pad                  []float64 // one for all channels, or one for each; nil for the default
	antialias, bicubic, letterbox, topLeft bool
	crop                                   int // the length of the shorter side, or 0
	background                             int // red in the lowest byte
}

// ImageOptions lists the options of --image, for people.
const ImageOptions = "rgb, bgr, gray, scale=S, mean=A:B:C, std=A:B:C, antialias, bicubic, crop=N, letterbox, letterbox=topleft, pad=V and background=R:G:B"

// asPillow reports whether pictures are resized just as Pillow does it, rather than as ONNX's Resize.
func (o imageOptions) asPillow() bool { return o.antialias && (o.bicubic || o.crop > 0) }

// CheckImageOptions returns an error unless text is a list of the options of --image.
func CheckImageOptions(text string) error {
	_, err := parseImageOptions(text)
	return err
}

func parseImageOptions(text string) (imageOptions, error) {
	const white, mostCrop = 0xffffff, 1 << 16
	o := imageOptions{background: white}
	orders := map[string]pixels.Order{"rgb": pixels.RGB, "bgr": pixels.BGR, "gray": pixels.Gray}
	lists := map[string]*[]float64{"scale": &o.scale, "mean": &o.mean, "std": &o.std, "pad": &o.pad}
	seen := map[string]bool{}
	for _, option := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		name, value, _ := strings.Cut(option, "=")
		switch order, isOrder := orders[option]; {
		case isOrder:
			o.order, name = order, "the order of the channels"
		case option == "antialias":
			o.antialias = true
		case option == "bicubic":
			o.bicubic = true
		case name == "crop":
			if o.crop, _ = strconv.Atoi(value); o.crop < 1 || o.crop > mostCrop {
				return o, fmt.Errorf("%s: want the length that the shorter side is resized to, such as crop=256, up to %d", option, mostCrop)
			}
		case name == "background":
			var ok bool
			if o.background, ok = parseColor(value); !ok {
				return o, fmt.Errorf("%s: want red, green and blue from 0 to 255, such as 255:255:255, or one number for all", option)
			}
		case option == "letterbox" || option == "letterbox=topleft":
			o.letterbox, o.topLeft = true, value != ""
		case lists[name] != nil:
			numbers, ok := parseNumbers(value)
			if !ok {
				return o, fmt.Errorf("%s: want a number, such as 0.5 or 1/255, or three with colons between", option)
			}
			*lists[name] = numbers
		default:
			return o, fmt.Errorf("there is no option %q; there are %s", option, ImageOptions)
		}
		if seen[name] {
			return o, fmt.Errorf("%s is given twice", name)
		}
		seen[name] = true
	}
	switch {
	case max(len(o.scale), len(o.mean), len(o.std), len(o.pad)) > o.order.Channels():
		return o, errors.New("gray has one channel, so each option takes one number")
	case slices.Contains(o.std, 0):
		return o, errors.New("std must not be 0")
	case o.letterbox && o.crop > 0:
		return o, errors.New("crop fills the input and letterbox pads it; choose one")
	case o.pad != nil && !o.letterbox && o.crop == 0:
		return o, errors.New("pad needs letterbox or crop")
	}
	return o, nil
}

// parseNumbers reads one or three finite numbers, each of which may be a fraction.
func parseNumbers(text string) (numbers []float64, ok bool) {
	for word := range strings.SplitSeq(text, ":") {
		above, below, isFraction := strings.Cut(word, "/")
		if !isFraction {
			below = "1"
		}
		numerator, errAbove := strconv.ParseFloat(above, 64)
		denominator, errBelow := strconv.ParseFloat(below, 64)
		x := numerator / denominator
		if errAbove != nil || errBelow != nil || math.IsNaN(x) || math.Abs(x) > math.MaxFloat32 {
			return nil, false
		}
		numbers = append(numbers, x)
	}
	return numbers, len(numbers) == 1 || len(numbers) == 3
}

// parseColor reads one or three bytes, and packs them with the first lowest.
func parseColor(text string) (packed int, ok bool) {
	levels, ok := parseNumbers(text)
	for c := 0; ok && c < 3; c++ {
		level := levels[c%len(levels)]
		ok = level >= 0 && level <= math.MaxUint8 && level == math.Trunc(level)
		packed |= int(level) << (8 * c)
	}
	return packed, ok
}

// arithmetic returns the format's order and numbers, given the scale that applies by default.
func (o imageOptions) arithmetic(scale float64) pixels.Format {
	format := pixels.Format{Order: o.order, Overshoots: o.bicubic, Rounds: o.asPillow()}
	for c := range o.order.Channels() {
		pick := func(numbers []float64, fallback float64) float64 {
			if numbers == nil {
				return fallback
			}
			return numbers[c%len(numbers)]
		}
		std := pick(o.std, 1)
		format.Gain[c] = float32(pick(o.scale, scale) / std)
		format.Bias[c] = float32(-pick(o.mean, 0) / std)
		format.Pad[c] = float32(pick(o.pad, 0))
	}
	return format
}
