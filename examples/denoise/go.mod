module example.com/denoise

go 1.26.0

tool github.com/onnxc/onnxc/cmd/onnxc

require gonum.org/v1/gonum v0.17.0

require (
	github.com/dave/jennifer v1.7.1 // indirect
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/mmcloughlin/avo v0.6.0 // indirect
	github.com/spf13/cobra v1.10.2 // indirect
	github.com/spf13/pflag v1.0.9 // indirect
	github.com/tphakala/go-wav v1.1.1 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/term v0.49.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

require (
	example.com/sound v0.0.0
	github.com/disintegration/imaging v1.6.2 // indirect
	github.com/onnxc/onnxc v0.0.0 // indirect
	golang.org/x/image v0.48.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/onnxc/onnxc => ../..

replace example.com/sound => ../sound
