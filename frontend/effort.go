package frontend

// effort counts the nodes lowered, since branches and loops lower some more than once.
type effort struct{ modelNodes, lowered int }

// budget is a number of lowerings: so many of the whole model, and so many more nodes, which
// lets a small model branch as often as a large one. The figures bound compile time only.
type budget struct{ models, nodes int }

var (
	forkBudget     = budget{models: 4, nodes: 2000}    // for the arms of one fork to agree again
	allForksBudget = budget{models: 16, nodes: 5000}   // for all forks together, since those within forks multiply
	modelBudget    = budget{models: 64, nodes: 50_000} // beyond which the model is refused
)

// allowance returns how many nodes a budget comes to for this model.
func (e *effort) allowance(b budget) int { return b.models*e.modelNodes + b.nodes }
