// Package version holds the version of onnxc.
package version

// release is raised by hand, and heads a section of CHANGELOG.md.
const release = "0.2.0"

// Current is the release and a digest of the compiler's source, which "go generate ./..." keeps
// fresh. So two compilers that could generate different bytes have different versions, whether or
// not anyone raised the release. It is a constant, so that it does not matter how onnxc was built.
const Current = release + "+" + sourceDigest
