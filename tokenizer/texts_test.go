package tokenizer_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var scripts = []string{
	"Le naïve résumé d'Zoë coûte 1 234,56 € — «vraiment»? STRAẞE Straße ǅ İstanbul ſ K",
	"Быстрая рыжая лиса прыгает через ленивую собаку. Їжак, ёлка, й.",
	"ΟΔΥΣΣΕΥΣ έφτασε στην Ιθάκη· ᾯ ΐ",
	"模型只和它的输入一样准确。你好，世界！𠀀𫝀 豈 〇一二三",
	"東京タワーへ行きます。ｶﾀｶﾅとｶﾞｷﾞ、がぎぐ か\u3099 ＡＢＣ１２３ ㍿ ㈱",
	"안녕하세요 세계 \u1112\u1161\u11ab\u1100\u1173\u11af ㅎㅏㄴ 가\u11a8",
	"مَرْحَبًا بِالْعَالَم ١٢٣٤ ﷺ ﻻ \u0600١ ا\u0653",
	"שָׁלוֹם עוֹלָם \ufb2a",
	"नमस्ते दुनिया क़ि क्षत्रिय \u0958 १२३ বাংলা কো ொ தமிழ்",
	"สวัสดีชาวโลก น้ำ ກຳ ཀྵ\u0f73 မြန်မာ",
	"Tiếng Việt có dấu: Tie\u0302\u0301ng Vie\u0323\u0302t a\u0301\u0323\u0328 \u212b \u0344",
	"👩‍👩‍👧‍👦 👍🏽 🇫🇷🇩🇪 ❤️ 1️⃣ ™️ ©️ 🫠🪿 🏴‍☠️ 🙂🙂🙂",
	"x² ½ Ⅷ ① ﬁn ﬃ … ™ 𝐛𝐨𝐥𝐝 ∑∞≠ ``quoted'' 1234567 3.14159 1,000,000",
	"I'm sure they'VE said it's fine, don't you 'S 'll do not ' . camelCaseName",
}

var (
	spaces  = []string{" ", " ", "  ", "\t", "\n", "\r\n", "\r", "\n\n", " \n", "\u00a0", "\u3000", "\u2003", "\u0085", "\u2028", "\v", "\f", "▁", "Ġ"}
	hidden  = []string{"\x00", "\x01", "\x1c", "\x7f", "\u00ad", "\u200b", "\u200d", "\ufeff", "\ufffd", "\ue000", "\u0301", "\ufe0f"}
	markups = []string{
		"<s>", "</s>", "<unk>", "<mask>", " <mask> ", "[SEP]", "[MASK]", "<|im_end|>", "<|endoftext|>", "<|begin_of_text|>", "<bos>", "<extra_id_1>",
		"<think>", "<table>", "<0x41>", "<|0.00|>", "<|en|>", "<|START|>", "<PRE>", "<|end|>", "[INST]", "##", "</w>", " the ", "THE", " in ",
	}
)

// textSource makes texts of prose, code, many scripts, and all that tokenizers trip over.
type textSource struct {
	*rand.Rand
	files []string
}

func newTextSource(t testing.TB, seed uint64) textSource {
	return textSource{rand.New(rand.NewPCG(seed, 0)), readFiles(t, "../docs/*.md", "*.go", "testdata/*.py")}
}

func readFiles(t testing.TB, patterns ...string) (texts []string) {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts = append(texts, string(data))
		}
	}
	return texts
}

func (s textSource) pick(list []string) string { return list[s.IntN(len(list))] }

func (s textSource) excerpt(text string, most int) string {
	from := s.IntN(len(text))
	return strings.ToValidUTF8(text[from:min(from+1+s.IntN(most), len(text))], "")
}

// characters returns some that lie near each other, below a bound.
func (s textSource) characters(first, bound rune, most int) string {
	var runes []rune
	first += s.Int32N(bound - first)
	for range 1 + s.IntN(most) {
		if r := first + s.Int32N(40); utf8.ValidRune(r) {
			runes = append(runes, r)
		}
	}
	return string(runes)
}

func (s textSource) fragment() string {
	switch n := s.IntN(100); {
	case n < 25:
		return s.excerpt(s.pick(s.files), 200)
	case n < 50:
		return s.excerpt(s.pick(scripts), 100)
	case n < 68:
		return strings.Repeat(s.pick(spaces), 1+s.IntN(1+s.IntN(12)))
	case n < 74:
		return s.pick(hidden)
	case n < 79:
		return s.pick(markups)
	case n < 84:
		return s.characters(0x300, 0x348, 1+s.IntN(40))
	case n < 92:
		return s.characters(0, 0x3400, 6)
	case n < 97:
		return s.characters(0xA000, 0x20000, 4)
	case n < 99:
		return s.characters(0, unicode.MaxRune, 2)
	}
	return strings.Repeat(strings.TrimSpace(s.excerpt(s.pick(s.files), 5)), s.IntN(300))
}

func (s textSource) text() string {
	var text strings.Builder
	for range s.IntN(8) {
		text.WriteString(s.fragment())
	}
	return text.String()
}

// testCase is a call of Encode, and more for the library to answer.
type testCase struct {
	Texts   []string
	Limit   int
	Special bool     // also encode the first text with its special tokens
	Draws   []uint32 // modulo a little more than the vocabulary's size, IDs to decode
}

func (s textSource) cases(count int) []testCase {
	cases := make([]testCase, count)
	for i := range cases {
		c := testCase{Texts: []string{s.text()}}
		if s.IntN(5) == 0 {
			c.Texts = append(c.Texts, s.text())
		}
		if s.IntN(4) == 0 {
			c.Limit = 5 + s.IntN(60)
		}
		c.Special = strings.ContainsAny(c.Texts[0], "<[")
		for range max(s.IntN(24)-12, 0) {
			c.Draws = append(c.Draws, s.Uint32()>>(s.IntN(2)*23))
		}
		cases[i] = c
	}
	return cases
}
