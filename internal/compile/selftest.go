package compile

import (
	"cmp"
	"fmt"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/engine"
)

// roundedErrors has the relative L2 error that a package's test allows at a precision, unless data.json states one.
var roundedErrors = map[int]float64{16: 0.01, 8: 0.1}

// readSelfTest reads the data sets that --with-test names. The folder needs no model of its own.
func readSelfTest(dir string, graph *onnx.Graph, options Options) (*codegen.SelfTest, error) {
	folder := testfolder.Folder{Dir: dir}
	sets, err := folder.DataSets(graph)
	if err != nil {
		return nil, fmt.Errorf("--with-test: %w", err)
	}
	tolerance, err := folder.Tolerance()
	if err != nil {
		return nil, fmt.Errorf("--with-test: %w", err)
	}
	tolerance.RelativeL2 = cmp.Or(tolerance.RelativeL2, roundedErrors[options.Precision])
	test := &codegen.SelfTest{Tolerance: engine.Tolerance(tolerance)}
	for _, set := range sets {
		set = set.ChannelsLast(options.ChannelsLast).LastPositions(options.Last)
		test.Sets = append(test.Sets, codegen.TestSet{Name: set.Name, Inputs: testValues(set.Inputs), Outputs: testValues(set.Outputs)})
	}
	return test, nil
}

func testValues(values map[string]onnx.Value) map[string]codegen.TestValue {
	converted := map[string]codegen.TestValue{}
	for name, v := range values {
		converted[name] = testValue(v)
	}
	return converted
}

func testValue(v onnx.Value) codegen.TestValue {
	switch v.Kind {
	case onnx.KindOptional:
		if len(v.Items) == 0 {
			return codegen.TestValue{Absent: true}
		}
		return testValue(v.Items[0])
	case onnx.KindSequence:
		sequence := codegen.TestValue{Kind: ir.SequencePort}
		for _, item := range v.Items {
			sequence.Items = append(sequence.Items, testValue(item))
		}
		return sequence
	case onnx.KindMap:
		return codegen.TestValue{Kind: ir.MapPort, Tensor: v.Tensor, Keys: v.Keys}
	}
	return codegen.TestValue{Kind: ir.TensorPort, Tensor: v.Tensor}
}
