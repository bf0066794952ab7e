package emit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/portable"
)

// entries writes the functions that the package calls. Each tests for the
// assembly and otherwise goes on into the portable code: callers pass their
// arguments in registers, and no kernel needs a wrapper between Go's two
// calling conventions.
func (w writer) entries() ([]byte, error) {
	file := jen.NewFile(w.Package)
	var translator portable.Writer
	for _, k := range w.kernels {
		pointers, ints := paramNames(k)
		fast := jen.Id(k.Name + assembly.Suffix).Call(jen.Id(strings.Join(append(pointers, ints...), ", ")))
		body := []jen.Code{fast}
		if w.Targets.Portable && k.RunsOn(target.Portable) {
			body = translator.Body(k)
			if w.Targets.hasAssembly() {
				body = append([]jen.Code{jen.If(jen.Id(assembly.TierVariable).Op("!=").Id("vecPureGo")).Block(fast, jen.Return())}, body...)
			}
		}
		file.Line()
		if k.Doc != "" {
			file.Comment(assembly.Comment(k.Name + " " + k.Doc))
		}
		file.Func().Id(k.Name).ParamsFunc(func(g *jen.Group) {
			if len(pointers) > 0 {
				g.Id(strings.Join(pointers, ", ")).Qual("unsafe", "Pointer")
			}
			if len(ints) > 0 {
				g.Id(strings.Join(ints, ", ")).Int()
			}
		}).Block(body...)
	}
	for _, declaration := range translator.Functions() {
		file.Line().Add(declaration)
	}
	var text bytes.Buffer
	file.NoFormat = true
	if err := file.Render(&text); err != nil {
		return nil, err
	}
	return portable.Tidy(text.Bytes())
}

func paramNames(k vec.Kernel) (pointers, ints []string) {
	for i := range k.Pointers {
		pointers = append(pointers, fmt.Sprint("p", i))
	}
	for i := range k.Ints {
		ints = append(ints, fmt.Sprint("e", i))
	}
	return pointers, ints
}

// stubs declares the assembly functions or, where there are none, stand-ins
// that are never called.
func (w writer) stubs(real bool) string {
	imports, declarations := "", []string{withoutAssembly}
	if real {
		imports, declarations = "\"strings\"\n\"syscall\"\n", []string{readGODEBUG}
	}
	if slices.ContainsFunc(w.kernels, func(k vec.Kernel) bool { return k.Pointers > 0 }) {
		imports += "\"unsafe\"\n"
	}
	for _, k := range w.kernels {
		signature := fastSignature(k)
		if real {
			declarations = append(declarations, "//go:noescape\n"+signature+"\n")
		} else {
			declarations = append(declarations, signature+" {}\n")
		}
	}
	if imports != "" {
		imports = "import (\n" + imports + ")\n\n"
	}
	return imports + strings.Join(declarations, "\n")
}

// fastSignature declares the function that runs a kernel in vector code.
func fastSignature(k vec.Kernel) string {
	var params []string
	pointers, ints := paramNames(k)
	if len(pointers) > 0 {
		params = append(params, strings.Join(pointers, ", ")+" unsafe.Pointer")
	}
	if len(ints) > 0 {
		params = append(params, strings.Join(ints, ", ")+" int")
	}
	return "func " + k.Name + assembly.Suffix + "(" + strings.Join(params, ", ") + ")"
}
