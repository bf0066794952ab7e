module example.com/embed

go 1.26.0

tool github.com/onnxc/onnxc/cmd/onnxc

require github.com/onnxc/onnxc v0.0.0

replace github.com/onnxc/onnxc => ../..
