package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	errBlank = errors.New("the row is blank")
	errOrder = errors.New("the header's columns are not an id and then the pixels in order")
)

// parseRow reads a line of CSV: an id and 64 pixels.
func parseRow(line string, separator rune) (id string, image [pixels]float32, err error) {
	fields, err := splitRow(line, separator)
	if err != nil {
		return "", image, err
	}
	if len(fields) != 1+pixels {
		for _, other := range ",;\t|" {
			if fields, _ := splitRow(line, other); len(fields) == 1+pixels {
				return "", image, fmt.Errorf("its fields are parted by %q, so give -separator %[1]q", other)
			}
		}
		return "", image, fmt.Errorf("%d fields, want an id and %d pixels", len(fields), pixels)
	}
	if !slices.ContainsFunc(fields, isNumber) {
		return "", image, cmp.Or(checkOrder(fields[1:]), errors.New("it is a header"))
	}
	for i, field := range fields[1:] {
		ink, err := strconv.ParseFloat(strings.TrimSpace(field), 32)
		if inRange := ink >= 0 && ink <= darkest; err != nil || !inRange {
			return "", image, fmt.Errorf("pixel %d is %q, want a number from 0 to %d", i+1, field, darkest)
		}
		image[i] = float32(ink / darkest)
	}
	return strings.TrimSpace(fields[0]), image, nil
}

func isNumber(field string) bool {
	_, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
	return err == nil
}

var numeral = regexp.MustCompile(`\d+`)

// checkOrder looks at the names of the pixels' columns. If any is numbered, as p9 or pixel_1_1 is, all must be, and rising.
func checkOrder(names []string) error {
	if !slices.ContainsFunc(names, numeral.MatchString) {
		return nil
	}
	var last []int
	for i, name := range names {
		var place []int
		for _, text := range numeral.FindAllString(name, -1) {
			n, _ := strconv.Atoi(text) // the greatest int, if it is more
			place = append(place, n)
		}
		if slices.Compare(place, last) <= 0 {
			return fmt.Errorf("%w: column %d is %q", errOrder, i+2, name)
		}
		last = place
	}
	return nil
}

// splitRow returns a line's fields, without the empty ones that a spreadsheet leaves at the end.
func splitRow(line string, separator rune) ([]string, error) {
	line = strings.TrimSuffix(strings.TrimPrefix(line, "\uFEFF"), "\r") // any line may be the first of a file
	if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
		return nil, errors.New("it is not UTF-8; save the file as CSV in UTF-8")
	}
	if strings.Contains(line, "\r") {
		return nil, errors.New("its lines end in CR alone; save the file with LF or CRLF")
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma = separator
	fields, err := reader.Read()
	if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, fmt.Errorf("column %d: %w", syntax.Column, syntax.Err)
	} else if err != nil && err != io.EOF {
		return nil, err
	}
	for len(fields) > 0 && strings.TrimSpace(fields[len(fields)-1]) == "" {
		fields = fields[:len(fields)-1]
	}
	if len(fields) == 0 {
		return nil, errBlank
	}
	return fields, nil
}

// formatRow returns a line of CSV, without its end.
func formatRow(fields ...string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // a Builder does not fail
	return strings.TrimSuffix(line.String(), "\n")
}
