package compile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
)

// ExpandStates returns the options as the frontend takes them, with the pairs that have stars spelled
// out. A star of --state leaves alone what --state-once names.
func ExpandStates(o frontend.Options, graph *onnx.Graph) (_ frontend.Options, err error) {
	var inputs []string
	for _, input := range graph.RunInputs() {
		inputs = append(inputs, input.Name)
	}
	o.StatesOnce, err = expandAll("--state-once", o.StatesOnce, inputs, nil)
	if err != nil {
		return o, err
	}
	o.States, err = expandAll("--state", o.States, inputs, o.StatesOnce)
	return o, err
}

func expandAll(flag string, patterns [][2]string, inputs []string, taken [][2]string) (pairs [][2]string, err error) {
	for _, pattern := range patterns {
		stars := strings.Count(pattern[0], "*")
		if stars == 0 || slices.Contains(inputs, pattern[0]) {
			pairs = append(pairs, pattern)
			continue
		}
		if others := strings.Count(pattern[1], "*"); others > stars {
			return nil, fmt.Errorf("%s %s=%s: the output has %d stars, but the input only %d", flag, pattern[0], pattern[1], others, stars)
		}
		matches := expand(pattern, inputs)
		if matches == nil {
			return nil, fmt.Errorf("%s: no input matches %q", flag, pattern[0])
		}
		pairs = append(pairs, slices.DeleteFunc(matches, func(pair [2]string) bool { return slices.Contains(taken, pair) })...)
	}
	return pairs, nil
}

// expand returns the pairs that one such as past.*.self.*=present.*.self.* stands for. Each
// star of the output is the text that the same star of the input matches.
func expand(pattern [2]string, inputs []string) (pairs [][2]string) {
	inputParts, outputParts := strings.Split(pattern[0], "*"), strings.Split(pattern[1], "*")
	for _, input := range inputs {
		texts, ok := matchStars(inputParts, input)
		if !ok || len(texts) < len(outputParts)-1 {
			continue
		}
		output := outputParts[0]
		for i, part := range outputParts[1:] {
			output += texts[i] + part
		}
		pairs = append(pairs, [2]string{input, output})
	}
	return pairs
}

// matchStars returns the texts that lie between the parts in a name, each as short as it can be.
func matchStars(parts []string, name string) (texts []string, ok bool) {
	rest, ok := strings.CutPrefix(name, parts[0])
	if !ok || len(parts) == 1 {
		return nil, ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		text, after, found := strings.Cut(rest, part)
		if !found {
			return nil, false
		}
		texts = append(texts, text)
		rest = after
	}
	text, ok := strings.CutSuffix(rest, parts[len(parts)-1])
	return append(texts, text), ok
}

// abbreviate returns pairs, with stars where those help, that stand for exactly the given ones.
func abbreviate(pairs [][2]string, inputs []string) (patterns [][2]string) {
	const fewest = 4 // that are worth it
	if len(pairs) < fewest {
		return pairs
	}
	left := slices.Clone(pairs)
	isSpent := func(pair [2]string) bool { return !slices.Contains(left, pair) }
	for len(left) > 0 {
		best, covered := left[0], [][2]string{left[0]}
		for _, pattern := range [][2]string{commonPrefixes(left), starred(left[0], layerOrPart), starred(left[0], layerNumber)} {
			matches := expand(pattern, inputs)
			if len(matches) > len(covered) && !slices.ContainsFunc(matches, isSpent) {
				best, covered = pattern, matches
			}
		}
		patterns = append(patterns, best)
		left = slices.DeleteFunc(left, func(pair [2]string) bool { return slices.Contains(covered, pair) })
	}
	return patterns
}

var (
	layerNumber = regexp.MustCompile(`[0-9]+`)
	layerOrPart = regexp.MustCompile(`key_values|key|value|[0-9]+`)
)

// starred puts stars in a pair for what varies from one cache to the next.
func starred(pair [2]string, varying *regexp.Regexp) [2]string {
	for side, name := range pair {
		pair[side] = varying.ReplaceAllStringFunc(name, func(text string) string {
			if text == "key_values" {
				return text
			}
			return "*"
		})
	}
	return pair
}

// commonPrefixes returns what all the inputs start with, and all the outputs, each before a star.
func commonPrefixes(pairs [][2]string) [2]string {
	prefixes := pairs[0]
	for _, pair := range pairs {
		for side, name := range pair {
			for !strings.HasPrefix(name, prefixes[side]) {
				prefixes[side] = prefixes[side][:len(prefixes[side])-1]
			}
		}
	}
	return [2]string{prefixes[0] + "*", prefixes[1] + "*"}
}
