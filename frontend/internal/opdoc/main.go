// Command opdoc writes the manual's list of operators to the file that it is given.
package main

import (
	"log"
	"os"

	"github.com/onnxc/onnxc/frontend"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: opdoc FILE")
	}
	if err := os.WriteFile(os.Args[1], []byte(frontend.Manual()), 0o644); err != nil {
		log.Fatal(err)
	}
}
