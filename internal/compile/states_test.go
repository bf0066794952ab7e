package compile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

// decoderText returns a decoder of two layers. Each layout is a cache's input, its output or "",
// and how that is computed; # stands for the layer and % for the part.
func decoderText(layouts ...[3]string) string {
	text, outputs := "input x float32[batch, new]\ninput encoder_hidden_states float32[batch, new]\nlogits = Neg(x)\n", "output logits\n"
	for layer := range 2 {
		for _, layout := range layouts {
			for _, part := range []string{"key", "value"} {
				name := strings.NewReplacer("#", fmt.Sprint(layer), "%", part).Replace
				text += "input " + name(layout[0]) + " float32[batch, old]\n"
				if layout[1] != "" {
					text += name(layout[1]) + " = " + fmt.Sprintf(layout[2], name(layout[0])) + "\n"
					outputs += "output " + name(layout[1]) + "\n"
				}
			}
		}
	}
	return text + outputs
}

func TestHintsForDecoders(t *testing.T) {
	const grown, kept = "Concat(%s, x) axis=1", "Identity(%s)"
	own := [3]string{"past_key_values.#.decoder.%", "present.#.decoder.%", grown}
	for want, text := range map[string]string{
		"--state 'past_key_values.*=present.*'":                     decoderText([3]string{"past_key_values.#.%", "present.#.%", grown}),
		"--state 'past_key_values.*.decoder.*=present.*.decoder.*'": decoderText(own, [3]string{"past_key_values.#.encoder.%"}),
		"--state 'past_*_self_*=present_*_self_*'":                  decoderText([3]string{"past_%_self_#", "present_%_self_#", grown}, [3]string{"past_%_cross_#"}),
		"--state 'past_key_values.*.decoder.*=present.*.decoder.*' --state-once 'past_key_values.*.encoder.*=present.*.encoder.*'": decoderText(
			own, [3]string{"past_key_values.#.encoder.%", "present.#.encoder.%", kept}),
	} {
		p, err := Model(onnxtext.Parse(text), Options{Targets: []string{"purego"}})
		if err != nil {
			t.Fatal(err)
		}
		if got := stateNote(p); !strings.HasSuffix(got, "add "+want) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestBadStreamFlags(t *testing.T) {
	model := onnxtext.Parse(decoderText([3]string{"past.#.%", "present.#.%", "Concat(%s, x) axis=1"}))
	all := [][2]string{{"past.*.*", "present.*.*"}}
	for want, options := range map[string]frontend.Options{
		"the output has 2 stars, but the input only 1": {States: [][2]string{{"past.*", "present.*.*"}}},
		`--state-once: no input matches "old.*"`:       {StatesOnce: [][2]string{{"old.*", "present.*"}}},
		"--state-once past.0.key=gone: there is no":    {StatesOnce: [][2]string{{"past.0.key", "gone"}}},
		"--last present.0.key: that output is state":   {States: all, Last: []string{"present.0.key"}},
		"each step appends to this state":              {StatesOnce: all},
		"--last scores: no output has that name":       {Last: []string{"scores"}},
	} {
		if _, err := Plan(model, Options{Options: options}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
