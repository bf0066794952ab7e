package prune

import (
	"strings"
	"testing"
)

// A kernel that never divides its work calls nothing of Crew but Poll.
func TestMethodsOfAnInterfaceAreKeptThoughNeverCalled(t *testing.T) {
	source := NewSelection().Take([][]byte{[]byte("var f *rtFrame; f.Schedule(who, nil)")})[0].Source
	if strings.Contains(source, "crew.Divide(") {
		t.Fatal("the selection calls Divide, so it shows nothing")
	}
	if !strings.Contains(source, "func (f *rtFrame) Divide(") {
		t.Errorf("a Frame is no Crew in:\n%s", source)
	}
}
