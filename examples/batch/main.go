// Command batch scores a large file of digits with a generated package, as an Apache Beam pipeline.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/textio"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"
)

// job is what the command line asks for.
type job struct {
	input, output, rejects string
	batchSize              int
	separator              rune
}

func main() {
	log.SetFlags(0)
	j := job{separator: ','}
	flag.StringVar(&j.input, "input", "", "the `files` to score, as a name or a pattern")
	flag.StringVar(&j.output, "output", "", "the `file` for the scores")
	flag.StringVar(&j.rejects, "rejects", "", "the `file` for lines that cannot be scored (default: the output's name and .rejects)")
	flag.IntVar(&j.batchSize, "batch", 256, "the `rows` in one run of the model")
	flag.Func("separator", "the `character` between the input's fields, such as ';' or '\\t' (default ',')", func(text string) (err error) {
		var rest string
		if j.separator, _, rest, err = strconv.UnquoteChar(text, 0); err != nil || rest != "" {
			return errors.New("want one character")
		}
		return nil
	})
	flag.Parse()
	beam.Init() // on a worker, this serves the runner and never returns
	if j.input == "" || j.output == "" || j.batchSize < 1 || flag.NArg() != 0 {
		log.Print("usage: batch -input FILES -output FILE [-rejects FILE] [-separator CHARACTER] [-batch ROWS] [Beam's flags]")
		os.Exit(2)
	}
	if j.rejects == "" {
		j.rejects = j.output + ".rejects"
	}
	if err := j.run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err) // Beam has taken over the log, where the cause would be quoted inside a record
		os.Exit(1)
	}
}

func (j job) run(ctx context.Context) error {
	if err := checkExists(ctx, j.input); err != nil {
		return err
	}
	pipeline, root := beam.NewPipelineWithRoot()
	lines := textio.Read(root, j.input) // splits a large file among the workers
	scores, rejects := beam.ParDo2(root.Scope("score"), &scorer{BatchSize: j.batchSize, Separator: j.separator}, lines)
	scored := beam.ParDo(root.Scope("check"), requireScores, beam.Impulse(root), beam.SideInput{Input: scores}, beam.SideInput{Input: rejects})
	writeWhole(root.Scope("write scores"), j.output, scored, scores)
	writeWhole(root.Scope("write rejects"), j.rejects, scored, rejects)
	return beamx.Run(ctx, pipeline)
}

// checkExists refuses a pattern that matches nothing, which Beam would take for an empty input.
func checkExists(ctx context.Context, pattern string) error {
	files, err := filesystem.New(ctx, pattern)
	if err != nil {
		return err
	}
	defer func() { _ = files.Close() }() // it was only read
	names, err := files.List(ctx, pattern)
	if err == nil && len(names) == 0 {
		return fmt.Errorf("no file matches %s", pattern)
	}
	return err
}
