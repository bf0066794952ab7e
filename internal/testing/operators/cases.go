package main

import (
	"embed"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// A line of these files is a comment, after //, or gives cases:
//
//	OPERATOR,OPERATOR/VARIANT SIZE | STATEMENT; STATEMENT
//
// The statements are those of package onnxtext, with these additions:
//
//	$                       the operator; ml. and ms. stand for ai.onnx.ml and com.microsoft
//	float32[n,768]          as an operand, an input; n is the size, and the job must grow in step with it
//	#float32[768]           a constant
//	<0..1> <1 2 3> <boxes>  after either, the values: see fill
//	{{.}}                   the size, in a template that has the functions of attributeLists
//
// The last statement makes the outputs, and need not name a single one.
//
//go:embed cases/*.txt
var caseFiles embed.FS

// operatorCase is a model in which one operator does the work.
type operatorCase struct {
	operator, variant string
	size              int // a realistic one
	statements        string
}

var domainNames = strings.NewReplacer("ml.", "ai.onnx.ml.", "ms.", "com.microsoft.")

func (c operatorCase) name() string { return strings.TrimSuffix(c.operator+"/"+c.variant, "/") }

// isQuantized reports whether the operator rounds to a grid, where the last bit may decide a whole step.
func (c operatorCase) isQuantized() bool {
	return strings.HasPrefix(strings.TrimPrefix(c.operator, "ms."), "Q") || strings.Contains(c.operator, "Quantize")
}

func readCases() ([]operatorCase, error) {
	paths, err := fs.Glob(caseFiles, "cases/*.txt")
	if err != nil {
		return nil, err
	}
	var cases []operatorCase
	for _, path := range paths {
		text, err := caseFiles.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for i, line := range strings.Split(string(text), "\n") {
			if line == "" || strings.HasPrefix(line, "//") {
				continue
			}
			head, statements, _ := strings.Cut(line, " | ")
			names, sizeText, _ := strings.Cut(head, " ")
			operators, variant, _ := strings.Cut(names, "/")
			size, err := strconv.Atoi(sizeText)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
			for operator := range strings.SplitSeq(operators, ",") {
				cases = append(cases, operatorCase{operator, variant, size, strings.ReplaceAll(statements, "$", operator)})
			}
		}
	}
	return cases, nil
}
