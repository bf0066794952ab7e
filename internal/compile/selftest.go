package compile

import (
	"fmt"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/rt"
)

// readSelfTest reads the data sets that --with-test names. The folder needs no model of its own.
func readSelfTest(dir string, graph *onnx.Graph, channelsLast []string) (*codegen.SelfTest, error) {
	folder := testfolder.Folder{Dir: dir}
	sets, err := folder.DataSets(graph)
	if err != nil {
		return nil, fmt.Errorf("--with-test: %w", err)
	}
	tolerance, err := folder.Tolerance()
	if err != nil {
		return nil, fmt.Errorf("--with-test: %w", err)
	}
	test := &codegen.SelfTest{Tolerance: rt.Tolerance(tolerance)}
	for _, set := range sets {
		test.Sets = append(test.Sets, set.ChannelsLast(channelsLast))
	}
	return test, nil
}
