// Command zoo builds the test zoo, and prints its folder.
//
//	export ONNXC_ZOO=$(go run ./zoo)
//
// README.md says what the zoo holds. A second run builds only the parts whose sources have changed.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("zoo: ")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./zoo [FOLDER]\n\nFiles in the folder $"+standInVariable+" are not downloaded.")
	}
	flag.Parse()
	if flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	dir, err := run(ctx, flag.Arg(0))
	stop()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}

func run(ctx context.Context, dir string) (string, error) {
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "onnxc", "zoo")
	}
	for _, program := range []string{"micromamba", "npm"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", fmt.Errorf("the zoo needs %s: %w", program, err)
		}
	}
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w", err)
	}
	z, err := open(dir, filepath.Dir(strings.TrimSpace(string(goMod))))
	if err != nil {
		return "", err
	}
	defer z.unlock()
	// Downloads are the likeliest to fail, so they come first.
	if err := z.downloadAll(ctx, os.Getenv(standInVariable)); err != nil {
		return "", err
	}
	for _, p := range z.parts() {
		if err := z.update(ctx, p); err != nil {
			return "", fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return z.dir, nil
}
