package onnx

// Input returns the name of one of the node's inputs, or "" if it is left out.
func (n *Node) Input(i int) string {
	if i >= len(n.Inputs) {
		return ""
	}
	return n.Inputs[i]
}

// IntOr returns an attribute's integer, or fallback if the node lacks it.
func (n *Node) IntOr(name string, fallback int) int {
	if a := n.Attr(name); a != nil {
		return int(a.Int)
	}
	return fallback
}

// FloatOr is IntOr for a float.
func (n *Node) FloatOr(name string, fallback float32) float32 {
	if a := n.Attr(name); a != nil {
		return a.Float
	}
	return fallback
}

// TextOr is IntOr for a string.
func (n *Node) TextOr(name, fallback string) string {
	if a := n.Attr(name); a != nil {
		return a.String
	}
	return fallback
}

// IntAttr returns an attribute of one integer.
func IntAttr[T int | int64](name string, value T) *Attr {
	return &Attr{Name: name, Kind: AttrInt, Int: int64(value)}
}

// IntsAttr returns an attribute of a list of integers.
func IntsAttr[T int | int64](name string, values ...T) *Attr {
	a := &Attr{Name: name, Kind: AttrInts, Ints: make([]int64, len(values))}
	for i, value := range values {
		a.Ints[i] = int64(value)
	}
	return a
}

// FloatAttr returns an attribute of one float.
func FloatAttr(name string, value float32) *Attr {
	return &Attr{Name: name, Kind: AttrFloat, Float: value}
}

// TextAttr returns an attribute of one string.
func TextAttr(name, value string) *Attr { return &Attr{Name: name, Kind: AttrString, String: value} }
