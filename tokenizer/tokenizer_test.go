package tokenizer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/onnxc/onnxc/tokenizer"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

const wordPiece = `{
"added_tokens": [{"content": "[CLS]", "special": true}, {"content": "[SEP]", "special": true}, {"content": "[UNK]", "special": true}],
"normalizer": {"type": "BertNormalizer"},
"pre_tokenizer": {"type": "WhitespaceSplit"},
"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
"decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
	"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "resume": 3, "##s": 4, "a": 5, "b": 6, "猫": 8}}}`

const unigram = `{
"added_tokens": [{"content": "</s>", "special": true}, {"content": "<mask>", "lstrip": true, "rstrip": true, "single_word": true}],
"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "Strip", "strip_left": true}]},
"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
"post_processor": {"type": "RobertaProcessing", "cls": ["</s>", 1], "sep": ["</s>", 1], "trim_offsets": true},
"decoder": {"type": "Metaspace", "replacement": "▁"},
"model": {"unk_id": 0, "vocab": [["<unk>", 0], ["</s>", 0], ["▁", -1], ["a", -2], ["b", -2], ["▁ab", -4.5], ["<", -3], ["/s>", -3]]}}`

// fallbackBPE has the IDs 0 to 255 for bytes, and then those of its words.
func fallbackBPE(words []string, merges [][2]string) string {
	var vocab, pairs []string
	for b := range 256 {
		vocab = append(vocab, fmt.Sprintf(`"<0x%02X>": %d`, b, b))
	}
	for _, word := range words {
		vocab = append(vocab, fmt.Sprintf("%q: %d", word, len(vocab)))
	}
	for _, pair := range merges {
		pairs = append(pairs, fmt.Sprintf("[%q, %q]", pair[0], pair[1]))
	}
	return fmt.Sprintf(`{"decoder": {"type": "ByteFallback"}, "model": {"byte_fallback": true, "vocab": {%s}, "merges": [%s]}}`,
		strings.Join(vocab, ","), strings.Join(pairs, ","))
}

const byteLevel = `{
"normalizer": {"type": "NFC"},
"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": true},
"post_processor": {"type": "ByteLevel", "trim_offsets": true},
"decoder": {"type": "ByteLevel"},
"model": {"vocab": {"Ġ": 0, "a": 1, "Ġa": 2, "Ã": 3, "©": 4}, "merges": ["Ġ a"]}}`

var toys = []string{wordPiece, unigram, byteLevel, fallbackBPE([]string{"a", "b", "ab"}, [][2]string{{"a", "b"}})}

func TestEncode(t *testing.T) {
	for _, c := range []struct {
		file  string
		limit int
		texts []string
		want  string // IDs, types and offsets
	}{
		{wordPiece, 0, []string{"Résumés猫 xs"}, "{[1 3 4 8 0 2] [0 0 0 0 0 0] [[0 0] [0 8] [8 9] [9 12] [13 15] [0 0]]}"},
		{wordPiece, 0, []string{""}, "{[1 2] [0 0] [[0 0] [0 0]]}"},
		{wordPiece, 0, []string{"a\xFF \xE7\x8Cb"}, "{[1 5 6 2] [0 0 0 0] [[0 0] [0 1] [5 6] [0 0]]}"},
		{wordPiece, 6, []string{"a a a", "b"}, "{[1 5 5 2 6 2] [0 0 0 0 1 1] [[0 0] [0 1] [2 3] [0 0] [0 1] [0 0]]}"},
		{wordPiece, 1, []string{"a"}, "{[1] [0] [[0 0]]}"},
		{wordPiece, -1, []string{"a"}, "{[1 5 2] [0 0 0] [[0 0] [0 1] [0 0]]}"},
		{unigram, 0, []string{"ａb xy <mask> a"}, "{[1 5 2 0 8 3 1] [0 0 0 0 0 0 0] [[0 0] [0 4] [4 5] [5 7] [8 14] [15 16] [0 0]]}"},
		{byteLevel, 0, []string{"e\u0301 a"}, "{[0 3 4 2] [0 0 0 0] [[1 1] [0 1] [0 1] [4 5]]}"},
		{toys[3], 0, []string{"ab\x80"}, "{[258 239 191 189] [0 0 0 0] [[0 2] [2 3] [2 3] [2 3]]}"},
	} {
		if got := fmt.Sprint(mustCompile(t, c.file).Encode(c.limit, c.texts...)); got != c.want {
			t.Errorf("%q: got %s, want %s", c.texts, got, c.want)
		}
	}
}

// The library's Unigram would find </s> among its own tokens.
func TestSpecialTokensStayText(t *testing.T) {
	c := mustCompile(t, unigram)
	if got := c.Append([]int64{9}, "a</s>", false); !slices.Equal(got, []int64{9, 2, 3, 6, 7}) {
		t.Errorf("as text, got %v", got)
	}
	if got := c.Append(nil, "a</s>b", true); !slices.Equal(got, []int64{2, 3, 1, 4}) {
		t.Errorf("with special tokens, got %v", got)
	}
	merging := mustCompile(t, `{"added_tokens": [{"content": "<>", "special": true}, {"content": "<", "special": true}],
		"model": {"ignore_merges": true, "vocab": {"<": 0, ">": 1, "<>": 2}, "merges": ["< >"]}}`)
	if got := merging.Append(nil, "<>", false); !slices.Equal(got, []int64{0, 1}) {
		t.Errorf("a BPE gave %v", got)
	}
}

func TestIDsAndTokens(t *testing.T) {
	c := mustCompile(t, wordPiece)
	for id, want := range map[int64]string{-1: "", 2: "[SEP]", 4: "##s", 7: "", 8: "猫", 9: "", math.MaxInt64: ""} {
		if got, ok := c.Token(id); got != want || ok != (want != "") {
			t.Errorf("token %d is %q, %v", id, got, ok)
		}
		if got, ok := c.ID(want); ok != (want != "") || ok && got != id {
			t.Errorf("the ID of %q is %d, %v", want, got, ok)
		}
	}
	if got := c.Decode([]int64{1, 3, -5, 7, 4, 1 << 40, 5, 2}); got != "resumes a" || c.Size != 9 {
		t.Errorf("got %q, and the size %d", got, c.Size)
	}
}

func TestStreamHoldsBackTheStartOfACharacter(t *testing.T) {
	c := mustCompile(t, toys[3])
	var stream textrt.Stream
	var got []string
	for _, id := range []int64{0xF0, 0x9F, -1, 0x99, 0x82, 0xC3, 0xA9, 0xE7, 256, 0x80, 0xE7} {
		got = append(got, stream.Next(&c.Tokenizer, id))
	}
	got = append(got, stream.Flush(), stream.Next(&c.Tokenizer, 257), stream.Flush())
	if want := []string{"", "", "", "", "🙂", "", "é", "", "\uFFFDa", "\uFFFD", "", "\uFFFD", "b", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// mergeByDefinition merges the leftmost pair of the lowest rank, again and again.
func mergeByDefinition(text string, ranks map[[2]string]int) []string {
	for tokens := strings.Split(text, ""); ; {
		best, at := math.MaxInt, 0
		for i := range len(tokens) - 1 {
			if rank, ok := ranks[[2]string(tokens[i:])]; ok && rank < best {
				best, at = rank, i
			}
		}
		if best == math.MaxInt {
			return tokens
		}
		tokens = slices.Replace(tokens, at, at+2, tokens[at]+tokens[at+1])
	}
}

// Windows, the parting of words and the dropping of merges must all hold for ranks in any order.
func TestBPEFollowsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 60 {
		letters := []string{"a", "b", "c"}[:1+random.IntN(3)]
		words, ranks := slices.Clone(letters), map[[2]string]int{}
		var merges [][2]string
		for range 80 {
			pick := func() string { return words[random.IntN(1+random.IntN(len(words)))] }
			if pair := [2]string{pick(), pick()}; !slices.Contains(merges, pair) && len(pair[0]+pair[1]) < 300 {
				if merges = append(merges, pair); !slices.Contains(words, pair[0]+pair[1]) {
					words = append(words, pair[0]+pair[1])
				}
			}
		}
		random.Shuffle(random.IntN(len(merges)), reflect.Swapper(merges))
		for rank, pair := range merges {
			ranks[pair] = rank
		}
		var text string
		for len(text) < 700 {
			text += words[random.IntN(len(words))]
		}
		c := mustCompile(t, fallbackBPE(words, merges))
		var got []string
		for _, id := range c.Append(nil, text, false) {
			got = append(got, words[id-256])
		}
		if want := mergeByDefinition(text, ranks); !slices.Equal(got, want) {
			t.Fatalf("with the merges %q, got %q, want %q", merges, got, want)
		}
	}
}

// Each merge here hinges on the one to its right, so the word's last letter decides all its tokens.
func TestALateMergeReachesBackThroughWindows(t *testing.T) {
	var letters, pairs []string
	var merges [][2]string
	for i := range 1001 {
		letters = append(letters, string(rune(0x4E00+i)))
	}
	for i := len(letters) - 1; i > 0; i-- {
		merges, pairs = append(merges, [2]string(letters[i-1:])), append(pairs, letters[i-1]+letters[i])
	}
	c := mustCompile(t, fallbackBPE(slices.Concat(letters, pairs), merges))
	if ids := c.Append(nil, strings.Join(letters, ""), false); len(ids) != 501 || ids[0] != 256 {
		t.Errorf("got %d tokens, from %v", len(ids), ids[:3])
	}
}

func TestGoroutinesShareATokenizer(t *testing.T) {
	source := newTextSource(t, 2)
	var group sync.WaitGroup
	for _, file := range toys {
		c := mustCompile(t, file)
		for range 20 {
			text := source.text()
			want := c.Encode(0, text)
			group.Go(func() {
				for range 20 {
					if got := c.Encode(0, text); !reflect.DeepEqual(got, want) {
						t.Errorf("%q gave %v, and alone %v", text, got, want)
					}
				}
			})
		}
	}
	group.Wait()
}

func TestReadsFilesAsTheyAreSaved(t *testing.T) {
	wide := "\xFF\xFE"
	for _, unit := range utf16.Encode([]rune(wordPiece)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	want := mustCompile(t, wordPiece)
	for _, file := range []string{"\uFEFF" + wordPiece, strings.ReplaceAll(wordPiece, "\n", "\r\n"), wide} {
		if !reflect.DeepEqual(mustCompile(t, file), want) {
			t.Errorf("%.20q gives another tokenizer", file)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ file, from, to, want string }{
		{"", "", "", "line 1 is not JSON"},
		{"version https://git-lfs.github.com/spec/v1\n", "", "", "Git LFS pointer"},
		{`{"tokenizer_class": "Bert"}`, "", "", `it has no "model"; give the tokenizer.json`},
		{`{"a": 1, "model": 7}`, "", "", "model cannot be a JSON number; give the tokenizer.json"},
		{wordPiece[:200], "", "", "line 4 is not JSON"},
		{wordPiece, "猫", "\xE9", "not valid UTF-8"},
		{wordPiece, "BertNormalizer", "Stemmer", `the normalizer "Stemmer" is not supported`},
		{wordPiece, "WhitespaceSplit", "Jieba", `the pre-tokenizer "Jieba" is not supported`},
		{wordPiece, "BertProcessing", "Other", `the post-processor "Other" is not supported`},
		{wordPiece, `"WordPiece", "prefix"`, `"Other", "prefix"`, `the decoder "Other" is not supported`},
		{wordPiece, `"WordPiece", "unk`, `"Other", "unk`, `the model "Other" is not supported`},
		{wordPiece, `"WhitespaceSplit"`, `"Split", "pattern": {"Regex": "(a)\\1"}`, "pre-tokenizer Split: the pattern `(a)\\1`: the escape"},
		{wordPiece, `"BertNormalizer"`, `"Precompiled", "precompiled_charsmap": "/////wAAAAA="`, "precompiled_charsmap is damaged"},
		{wordPiece, `"unk_token": "[UNK]"`, `"unk_token": "?"`, `its unk_token "?" is not in its vocab`},
		{wordPiece, `"b": 6`, `"b": 5`, `"a" and "b" both have the ID 5`},
		{wordPiece, `"b": 6`, `"b": 2000000000`, "want 0 to 2097150"},
		{wordPiece, `"cls": ["[CLS]", 1],`, "", "it lacks cls or sep"},
		{unigram, `"unk_id": 0`, `"unk_id": 99`, "unk_id 99 is not in its vocab"},
		{unigram, `"replacement": "▁", "p`, `"replacement": "", "p`, "not one character"},
		{byteLevel, `"Ġ a"`, `"a a"`, `merge 1 needs the token "aa"`},
		{byteLevel, `"merges"`, `"dropout": 0.1, "merges"`, "dropout"},
	} {
		if _, err := tokenizer.Compile([]byte(strings.Replace(c.file, c.from, c.to, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// checkAnyText checks what holds for every tokenizer and all bytes.
func checkAnyText(t *testing.T, c *tokenizer.Compiled, text string, limit int) {
	e := c.Encode(limit, text, text)
	if len(e.TypeIDs) != len(e.IDs) || len(e.Offsets) != len(e.IDs) || limit > 0 && len(e.IDs) > limit {
		t.Errorf("with the limit %d, got %v", limit, e)
	}
	for _, offsets := range e.Offsets {
		if from, to := offsets[0], offsets[1]; from > to || to > len(text) || utf8.ValidString(text) && !utf8.ValidString(text[from:to]) {
			t.Errorf("a token has the offsets %v", offsets)
		}
	}
	ids := c.Append(nil, text, true)
	if mended := c.Append(nil, string([]rune(text)), true); !slices.Equal(ids, mended) {
		t.Errorf("got %v, but with U+FFFD for invalid bytes %v", ids, mended)
	}
	for _, b := range []byte(text) {
		ids = append(ids, int64(b)-3)
	}
	if whole, parts := c.Decode(ids), streamed(c, ids); !utf8.ValidString(whole) || !utf8.ValidString(parts) {
		t.Errorf("%v decodes as %q, and streams as %q", ids, whole, parts)
	}
}

// FuzzText also takes the tokenizers of the flag -tokenizers.
func FuzzText(f *testing.F) {
	var all []*tokenizer.Compiled
	for _, file := range toys {
		all = append(all, mustCompile(f, file))
	}
	if *tokenizers != "" {
		for _, path := range tokenizersIn(f, *tokenizers) {
			all = append(all, compileFile(f, path))
		}
	}
	for i, text := range slices.Concat(scripts, hidden, markups, []string{"\x80", "a\xF0\x9F\x99", "\xED\xA0\x80 \xC0\x80\u0301"}) {
		f.Add(text, i%9)
	}
	f.Fuzz(func(t *testing.T, text string, limit int) {
		for _, c := range all {
			checkAnyText(t, c, text, limit)
		}
	})
}

func FuzzFile(f *testing.F) {
	for _, file := range toys[:3] {
		f.Add(file, "a ab\u0301 <mask> [SEP] 猫\xFF")
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		if c, err := tokenizer.Compile([]byte(file)); err == nil {
			checkAnyText(t, c, text, 0)
		}
	})
}
