package wasm

import _ "embed"

// Tag is the build tag with which a generated package runs its module. Without it, the package needs no Host.
const Tag = "onnxc_simd"

// Host is a JavaScript module that gives a Go program what its generated packages import.
//
//go:embed host.js
var Host string

//go:embed node.js
var nodeMain string

// Env is what the go command needs to build a program for Node.
var Env = []string{"GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"}

// Node is a command that runs such a program. Node 20 may collect garbage unsafely in a fast call of WASI.
var Node = []string{"node", "--no-warnings", "--no-turbo-fast-api-calls", "--stack-size=8192", "--input-type=module", "--eval", Host + nodeMain}
