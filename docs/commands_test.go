// Package docs_test runs the commands that the manual shows.
package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
)

var (
	fencedBlock     = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	indentedCommand = regexp.MustCompile(`(?m)^    (\w+=\S+ )*(onnxc|go) .*`)
	inlineCode      = regexp.MustCompile("`[^`]*`")
	link            = regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
)

func pages(t *testing.T) map[string]string {
	paths, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, path := range append(paths, "../README.md", "../CONTRIBUTING.md", "../CHANGELOG.md", "../zoo/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

func TestLinksResolveAndCommandsAreFenced(t *testing.T) {
	for path, text := range pages(t) {
		prose := fencedBlock.ReplaceAllString(text, "")
		if command := indentedCommand.FindString(prose); command != "" {
			t.Errorf("%s: no test runs %q; put it in an sh block", path, command)
		}
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), match[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

// setUp makes a repository of the checkout's files in $ONNXC.
const setUp = `
cd ..
git ls-files -z -c -o --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$ONNXC"
cd "$ONNXC"
git init -q
git add -A
git -c user.name=test -c user.email=test@example.com commit -q -m copy
go install ./cmd/onnxc
`

// Running tests is what this test is part of, so those commands only have their packages looked up.
// The zoo has been built already.
const prelude = `
cd "$ONNXC"
go() {
	if [[ $* == "run ./zoo" ]]; then echo "$ONNXC_ZOO"; return; fi
	if [[ $1 == test && $2 != -c ]]; then command go list $(printf '%s\n' "$@" | grep '^\./'); else command go "$@"; fi
}
`

// Dependencies come from the module cache, and what is fetched stays out of it.
const offline = `
export GOPROXY=file://$(go env GOMODCACHE)/cache/download GOSUMDB=off GIT_ALLOW_PROTOCOL=file
export GOMODCACHE=$ONNXC/../modules GOFLAGS="$GOFLAGS -modcacherw"
cd "$(mktemp -d -p "$ONNXC/..")"
`

// TestCommands runs each page's sh blocks in one shell. A Go block that is a program
// becomes main.go, and then the page's text blocks must be among what it prints.
func TestCommands(t *testing.T) {
	reference.Zoo(t)
	clone, bin := t.TempDir(), t.TempDir()
	run := func(t *testing.T, script string) string {
		shell := exec.Command("bash", "-e", "-o", "pipefail", "-c", script)
		shell.Env = append(os.Environ(), "ONNXC="+clone, "GOBIN="+bin, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
		output, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s\n%s", err, script, output)
		}
		return string(output)
	}
	run(t, setUp)
	for path, text := range pages(t) {
		t.Run(strings.TrimPrefix(path, "../"), func(t *testing.T) {
			script, hasProgram := prelude, false
			if strings.Contains(text, "\ngo get ") {
				script += offline
			}
			var expected []string
			for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
				switch language, body := block[1], block[2]; {
				case language == "sh":
					script += body
				case language == "go" && strings.HasPrefix(body, "package main"):
					script, hasProgram = script+"cat > main.go <<'END'\n"+body+"END\n", true
				case language == "text" && hasProgram:
					expected = append(expected, body)
				}
			}
			output := run(t, script)
			if i := slices.IndexFunc(expected, func(want string) bool { return !strings.Contains(output, want) }); i >= 0 {
				t.Errorf("the output lacks %q:\n%s", expected[i], output)
			}
		})
	}
}
