package frontend

import (
	"os"
	"slices"
	"testing"
)

func TestManualIsCurrent(t *testing.T) {
	text, err := os.ReadFile("../docs/operators.md")
	if err != nil || string(text) != Manual() {
		t.Errorf("docs/operators.md is stale; run go generate ./frontend (reading it: %v)", err)
	}
}

func TestNoOperatorIsListedTwice(t *testing.T) {
	for domain := range domains {
		seen := map[string]bool{}
		for _, op := range slices.Concat(tablesOf(nil, domain)...) {
			if seen[op.Name] {
				t.Errorf("%s has two rows for %s", domainName(domain), op.Name)
			}
			seen[op.Name] = true
		}
	}
}
