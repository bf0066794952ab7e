package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// llvm runs LLVM's tools.
type llvm struct{ suffix string }

// loop is the instructions of a loop without branches inside, less the one that closes it.
type loop []string

func (l loop) String() string { return strings.Join(l, "\n") + "\n" }

func (t llvm) run(ctx context.Context, tool, input string, args ...string) (string, error) {
	var diagnostics bytes.Buffer
	cmd := exec.CommandContext(ctx, tool+t.suffix, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &diagnostics
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s (Debian has it in llvm%s): %w\n%s", cmd.Path, t.suffix, err, &diagnostics)
	}
	return string(output), nil
}

var (
	instructionLine = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\s+([^#/\n]*)(.*)`)
	branch          = regexp.MustCompile(`^(?:j\w+|b|b\.\w+|cbn?z)\s.*?0x([0-9a-f]+) <`)
)

func (t llvm) innermostLoops(ctx context.Context, binary, symbol, arch string) ([]loop, error) {
	args := []string{"--no-show-raw-insn", "--disassemble-symbols=" + symbol, binary}
	if arch == "arm64" {
		args = append(args, "--mattr=+dotprod,+i8mm")
	}
	listing, err := t.run(ctx, "llvm-objdump", "", args...)
	if err != nil {
		return nil, err
	}
	var loops []loop
	var addresses, straight []string // since the last branch
	for _, line := range instructionLine.FindAllStringSubmatch(listing, -1) {
		text := strings.TrimSpace(line[2])
		if arch == "arm64" { // there # marks a constant, not a comment
			text, _, _ = strings.Cut(line[2]+line[3], "//")
		}
		jump := branch.FindStringSubmatch(text)
		if jump == nil {
			addresses, straight = append(addresses, line[1]), append(straight, text)
			continue
		}
		if start := slices.Index(addresses, jump[1]); start >= 0 {
			loops = append(loops, straight[start:])
		}
		addresses, straight = nil, nil
	}
	return loops, nil
}

var totalCycles = regexp.MustCompile(`Total Cycles: +(\d+)`)

// cycles estimates one trip round a loop.
func (t llvm) cycles(ctx context.Context, l loop, p processor) (float64, error) {
	const trips = 500
	triple := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[p.arch]
	report, err := t.run(ctx, "llvm-mca", l.String(), "-mtriple="+triple, "-mcpu="+p.name, "-iterations="+strconv.Itoa(trips))
	if err != nil {
		return 0, err
	}
	total := totalCycles.FindStringSubmatch(report)
	if total == nil {
		return 0, fmt.Errorf("llvm-mca gave no total:\n%.300s", report)
	}
	count, err := strconv.ParseFloat(total[1], 64)
	return count / trips, err
}
