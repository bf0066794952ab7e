package pkgdir

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for a compiler that writes two editions in turn, for ever.
func TestMain(m *testing.M) {
	if dir := os.Getenv("PKGDIR_WRITE_FOR_EVER"); dir != "" {
		for {
			fmt.Println(Write(dir, newFiles))
			oldFiles, newFiles = newFiles, oldFiles
		}
	}
	os.Exit(m.Run())
}

func TestKilledWriter(t *testing.T) {
	dir := oldPackage(t)
	for round := range 25 {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), "PKGDIR_WRITE_FOR_EVER="+dir)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		line, _ := bufio.NewReader(out).ReadString('\n')
		time.Sleep(time.Duration(round) * 170 * time.Microsecond)
		must(t, cmd.Process.Kill())
		if err := cmd.Wait(); err == nil || line != "<nil>\n" {
			t.Fatalf("the writer said %q and ended with %v", line, err)
		}
		names, isMixed := listing(t, dir), Check(dir, oldFiles) != nil && Check(dir, newFiles) != nil
		if isMixed && strings.Contains(names, KeyFile) || !strings.Contains(names, "mine.go") {
			t.Fatalf("a kill left %s", names)
		}
	}
	must(t, Write(dir, edition("third")))
	if names := listing(t, dir) + listing(t, filepath.Dir(dir)); strings.Contains(names, ".onnxc-") {
		t.Errorf("left behind: %s", names)
	}
}

func TestFullDisk(t *testing.T) {
	dir := oldPackage(t)
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 200_000, Max: limit.Max}))
	replacing, creating := Write(dir, newFiles), Write(dir+"2", newFiles)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if replacing == nil || creating == nil {
		t.Fatalf("got %v and %v", replacing, creating)
	}
	must(t, Check(dir, oldFiles))
	if got := listing(t, dir) + "; " + listing(t, filepath.Dir(dir)); got != "kernels.s mine.go model.go steps.go weights.bin weights_2.bin; pkg" {
		t.Errorf("got %s", got)
	}
}
