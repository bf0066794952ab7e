package plan

import "strconv"

// nameKernels gives launches that would run the same code one kernel.
func (p *planner) nameKernels() {
	names, taken := p.kernelNames, p.kernelCounts
	Walk(p.AllSteps(), func(s *Step) {
		launch, ok := s.Action.(*Launch)
		if !ok {
			return
		}
		key := launch.Key()
		if names[key] == "" {
			k := launch.Launch.Kernel()
			// Every name ends in a number after an underscore, as nothing else in a package does.
			taken[k.Name]++
			k.Name += "_" + strconv.Itoa(taken[k.Name])
			k.Doc = p.inWords(launch, k.Doc)
			names[key] = k.Name
			p.Kernels = append(p.Kernels, k)
		}
		launch.Kernel = names[key]
	})
}
