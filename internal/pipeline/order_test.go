package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// violations lists the rules of order that a sequence of passes breaks.
func violations(names []string) (broken []string) {
	for _, rule := range order {
		at := slices.Index(names, rule.first)
		if at < 0 || !slices.Contains(names[at+1:], rule.then) {
			broken = append(broken, fmt.Sprintf("%s must run before %s: %s", rule.first, rule.then, rule.why))
		}
	}
	return broken
}

func tableNames() (names []string) {
	for _, p := range table {
		names = append(names, p.name)
	}
	return names
}

func TestTheTableIsInOrder(t *testing.T) {
	for _, broken := range violations(tableNames()) {
		t.Error(broken)
	}
}

func TestAMovedPassIsCaught(t *testing.T) {
	for moved, after := range map[string]string{"stft": "contract", "rounding": "fuse"} {
		names := slices.DeleteFunc(tableNames(), func(name string) bool { return name == moved })
		names = slices.Insert(names, slices.Index(names, after)+1, moved)
		if broken := strings.Join(violations(names), "\n"); !strings.Contains(broken, moved+" must run before "+after) {
			t.Errorf("with %s after %s, got %q", moved, after, broken)
		}
	}
}
