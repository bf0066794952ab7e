package ir

// Custom calls a function that the user of the generated package supplies. An output's dim that
// is one of the node's symbols is bound to the size that the function gives it. The function
// may have effects, so the node is never folded, shared or dropped.
type Custom struct {
	Operator   string // with its domain; untrusted text
	Positions  []int  // of each input among the ONNX node's, where some may be left out
	Attributes []Attribute
}

// Attribute is a constant that a Custom passes on.
type Attribute struct {
	Name  string // untrusted text
	Form  AttributeForm
	Value *Tensor
}

// AttributeForm says how an Attribute's value is passed.
type AttributeForm uint8

// The forms of attribute.
const (
	ScalarAttribute AttributeForm = iota
	ListAttribute
	TensorAttribute
)

// Name implements Op.
func (*Custom) Name() string { return "custom" }
