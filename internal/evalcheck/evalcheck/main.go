// Command evalcheck runs test folders on the evaluator and prints those that fail.
// It is the quick loop for work on an operator's lowering.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/onnxc/onnxc/internal/evalcheck"
	"github.com/onnxc/onnxc/internal/testfolder"
)

func main() {
	folders, err := testfolder.Find(os.Args[1:]...)
	if err != nil {
		log.Fatal(err)
	}
	failed := 0
	for _, folder := range folders {
		if err := run(folder); err != nil {
			failed++
			fmt.Printf("FAIL %s: %v\n", folder.Name, err)
		}
	}
	fmt.Printf("%d passed, %d failed\n", len(folders)-failed, failed)
	os.Exit(min(failed, 1))
}

func run(folder testfolder.Folder) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return evalcheck.Folder(folder, nil)
}
