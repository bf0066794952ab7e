"""Writes hostile.onnx, whose names would be code if a language took them for it, and hostile.json, which lists them."""

import json
from pathlib import Path

import onnx
from onnx import TensorProto, helper

attacks = ['"); raise SystemExit(7) #', "'''\"\"\"\\", "*/ throw 7; /*", "${7}`</script>", "a\nb\r\u2028c\0", "é😀??/"]
inputs = [*attacks, "__proto__", "class"]
outputs = [f"{attack} out" for attack in attacks] + ["constructor", "then"]
graph = helper.make_graph(
    [helper.make_node("Neg", [x], [y]) for x, y in zip(inputs, outputs)]
    + [helper.make_node("ZipMap", [inputs[0]], ["toString"], domain="ai.onnx.ml", classlabels_strings=inputs)],
    "hostile",
    [helper.make_tensor_value_info(x, TensorProto.FLOAT, [x, len(inputs)], doc_string=x) for x in inputs],
    [helper.make_empty_tensor_value_info(y) for y in [*outputs, "toString"]],
)
opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
onnx.save(helper.make_model(graph, opset_imports=opsets), "hostile.onnx")
Path("hostile.json").write_text(json.dumps({"inputs": inputs, "outputs": outputs}))
