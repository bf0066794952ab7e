package plan

import (
	"slices"
	"strconv"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// mostTakenConstants bounds the constants that a kernel takes as arguments, each of which it must spread over a vector in every call.
const mostTakenConstants = 4

// nameKernels gives launches that would run the same code, but for a few constants, one kernel.
func (p *planner) nameKernels() {
	var launches []*Launch
	alike := map[vec.Key][]*Launch{}
	Walk(p.AllSteps(), func(s *Step) {
		if l, ok := s.Action.(*Launch); ok {
			launches, alike[l.Outline().Code] = append(launches, l), append(alike[l.Outline().Code], l)
		}
	})
	varying := map[vec.Key][]int{}
	for code, group := range alike {
		varying[code] = varyingConstants(group)
	}
	for _, l := range launches {
		outline := l.Outline()
		kept := slices.Clone(outline.Constants)
		for _, i := range varying[outline.Code] {
			kept[i] = 0 // which is no kernel's constant
		}
		l.Constants = ir.Pick(outline.Constants, varying[outline.Code])
		key := outline.Code.With(kept...)
		if p.kernelNames[key] == "" {
			p.kernelNames[key] = p.addKernel(l)
		}
		l.Kernel = p.kernelNames[key]
		p.launchKeys[outline.Code.With(outline.Constants...)] = true
	}
}

// varyingConstants returns the positions at which the constants of launches with one outline differ, or none if they are too many.
func varyingConstants(launches []*Launch) (positions []int) {
	for i, first := range launches[0].Outline().Constants {
		if slices.ContainsFunc(launches, func(l *Launch) bool { return l.Outline().Constants[i] != first }) {
			positions = append(positions, i)
		}
	}
	if len(positions) > mostTakenConstants {
		return nil
	}
	return positions
}

// addKernel gives the package a launch's kernel, and returns its name.
func (p *planner) addKernel(l *Launch) string {
	k := l.Launch.Kernel().Taking(l.Constants)
	// Every name ends in a number after an underscore, as nothing else in a package does.
	p.kernelCounts[k.Name]++
	k.Name += "_" + strconv.Itoa(p.kernelCounts[k.Name])
	k.Doc = p.inWords(l, k.Doc)
	if len(l.Constants) > 0 {
		k.Doc += " It takes last the bits of the constants in which its layers differ."
	}
	p.Kernels = append(p.Kernels, k)
	return k.Name
}
