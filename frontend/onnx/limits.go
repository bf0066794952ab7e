package onnx

// The limits on a model, all far above what real ones need.
const (
	// MaxFileBytes bounds the model file, as protocol buffers do. External data does not count.
	MaxFileBytes = 1<<31 - 1
	// MaxWeightBytes bounds the memory of all constants together, narrow types widened.
	MaxWeightBytes = 16 << 30
	// MaxSparseBytes bounds the memory of all sparse constants together, once made dense.
	MaxSparseBytes = 1 << 30
	// MaxNodes bounds the nodes of a model, subgraphs included, before and after functions are expanded.
	MaxNodes = 1_000_000
	// MaxRecords bounds the nodes, attributes, tensors, types and other records in a file together.
	MaxRecords = 8_000_000
	// MaxNesting bounds the depth of subgraphs, of function calls and of container types.
	MaxNesting = 64
	// MaxRank bounds the number of axes of a tensor.
	MaxRank = 32
)
