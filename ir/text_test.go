package ir

import (
	"os"
	"strings"
	"testing"
)

func everything(t testing.TB) string {
	text, err := os.ReadFile("testdata/everything.ir")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTextRoundTrips(t *testing.T) {
	text := everything(t)
	p, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if err := Verify(p); err != nil {
		t.Error(err)
	}
	if p.String() != text {
		t.Errorf("printed as\n%v", p)
	}
}

// foreign stands for an operation of another package.
type foreign struct {
	Conv
	Elem    DType
	Tile    [2]int
	Weights *Tensor
	Mode    string
	Exact   bool
}

func (*foreign) Name() string { return "foreign" }

func TestForeignOperationRoundTrips(t *testing.T) {
	const text = "{\n  foreign Conv={Strides=[1, 2] Groups=3} Elem=int8 Tile=[6, 16] Weights=uint8[2]{1, 255} Mode=\"a b\" Exact=true\n  return\n}\n"
	if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), `line 2: there is no operation "foreign"`) {
		t.Errorf("without the example: %v", err)
	}
	if p, err := Parse(text, &foreign{}); err != nil || p.String() != text {
		t.Errorf("got %v, error %v", p, err)
	}
}

func TestVerifyRejects(t *testing.T) {
	for _, c := range []struct{ body, want string }{
		{"%y float32[n9] = reshape %x", "n9 is not bound"},
		{"%y float32[5] = reshape %x", "do not fit"},
		{"%y float32[4] = view %x[1 + i0]", "leaves its input"},
		{"%y float32[3] = Neg %x", "should be"},
		{"%y int32[4] = Neg %x", "does not apply"},
		{"%y float32[7] = concat %x, %x", "add up to 8"},
		{"%y float32[1] = reduce %x Fn=Add Axes=[1]", "no axis 1"},
		{"%y float32[4, 1] = softmax %x", "should be"},
		{"%y float32[4] = map Expr={t0=in0 return t0} Shape=[4]", "expansion fails"},
		{"if %c {\n%z float32[4] = Neg %x\nreturn\n} {\nreturn\n}\n%y float32[4] = Neg %z", "input 0 is not defined here"},
		{"%y float32[2] = if %c {\nreturn %x\n} {\nreturn %x\n}", "becomes one of type"},
		{"if %c {\nreaddim %i defines [n1]\nreturn\n} {\nreturn\n}\n%y float32[n1] = view %x[0]", "n1 is not bound"},
		{"readdim %i defines [n1]\nreaddim %i defines [n1]", "bound twice"},
	} {
		p, err := Parse("(%x float32[4], %c bool[], %i int64[]) {\n" + c.body + "\nreturn\n}")
		if err != nil {
			t.Fatalf("%s: %v", c.body, err)
		}
		if err := Verify(p); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.body, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything(f))
	f.Add("(%x float32[1, 2, 5], %w float32[4, 2, 3], %i int64[n0]) {\n%y float32[1, 4, 3] = conv %x, %w Strides=[1] Dilations=[1] Groups=1\n" +
		"%z float32[1, n0, 3] = gather %y, %i Axis=1\n%s float32[1, n0, 3] = softmax %z Axis=2\n%f float32[] = const {0}\n" +
		"%p float32[1, n0, 4] = pad %s, %f Before=[0, 0, 1] After=[0, 0, 0]\nreturn %p\n}")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		valid := Verify(p) == nil
		again, err := Parse(p.String())
		if valid && err != nil && !strings.Contains(err.Error(), "a dim ") { // printing may spell a dim out beyond its limits
			t.Fatalf("%v\n%v", err, p)
		}
		if err == nil && len(again.Body.Nodes) != len(p.Body.Nodes) {
			t.Fatalf("read back as\n%v", again)
		}
	})
}
