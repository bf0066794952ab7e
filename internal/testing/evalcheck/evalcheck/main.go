// Command evalcheck runs test folders on the evaluator and prints those that fail.
// It is the quick loop for work on an operator's lowering or on a pass.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/ir"
)

var (
	level   = flag.Int("O", -1, "run the passes of this `level`, verifying the program after each")
	disable = flag.String("disable", "", "leave out these `passes`, with commas between")
	dump    = flag.Bool("dump", false, "print the program in place of running it")

	errDumped = errors.New("printed")
)

func main() {
	flag.Parse()
	folders, err := testfolder.Find(flag.Args()...)
	if err != nil {
		log.Fatal(err)
	}
	failed := 0
	for _, folder := range folders {
		if err := run(folder); err != nil && !errors.Is(err, errDumped) {
			failed++
			fmt.Printf("FAIL %s: %v\n", folder.Name, err)
		}
	}
	if !*dump {
		fmt.Printf("%d passed, %d failed\n", len(folders)-failed, failed)
	}
	os.Exit(min(failed, 1))
}

func run(folder testfolder.Folder) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return evalcheck.Folder(folder, func(p *ir.Program) error {
		options := pipeline.Options{Level: *level, Disable: strings.FieldsFunc(*disable, func(r rune) bool { return r == ',' })}
		err := evalcheck.Optimize(p, options)
		if *dump {
			fmt.Print(p)
			return cmp.Or(err, errDumped)
		}
		return err
	})
}
