package assembly

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	shortestPhrase, longestPeriod = 4, 160 // in instructions
	// leastSaving is the bytes that a macro must save to be worth looking up.
	leastSaving = 200
)

var (
	memoryOperand = regexp.MustCompile(`[\w<>+-]*\([A-Z0-9]+\)(\([A-Z0-9]+\*\d\))?`)
	multiplies    = regexp.MustCompile(`VFN?MADD|VPDP|vpdp|VPMADD|// (fml[as]|sdot|smlal|u?smmla)`)
	clears        = regexp.MustCompile(`VXORPS X\d+, X|VPXORD|movi v\d+\.\w+, #0x0\b`)
	stores        = regexp.MustCompile(`(?m)@$`)
)

// phrase is vector instructions in a row.
type phrase struct {
	start, end int      // in the file's lines
	addresses  []string // its memory operands, in order
}

// WithMacros shortens the body of a .s file. Vector instructions that recur with other addresses,
// such as each step of an unrolled product, become a macro that takes those.
func WithMacros(body []byte) []byte {
	lines := strings.Split(string(body), "\n")
	patterns := make([]string, len(lines)) // with @ for each memory operand; "" unless the line is a vector instruction
	for i, line := range lines {
		if isVector(line) {
			patterns[i] = memoryOperand.ReplaceAllString(line, "@")
		}
	}
	var order []string
	phrases := map[string][]phrase{}
	for _, p := range findPhrases(patterns) {
		pattern := strings.Join(patterns[p.start:p.end], "\n")
		p.addresses = memoryOperand.FindAllString(strings.Join(lines[p.start:p.end], "\n"), -1)
		if phrases[pattern] == nil {
			order = append(order, pattern)
		}
		phrases[pattern] = append(phrases[pattern], p)
	}
	var definitions strings.Builder
	counts, replaced := map[string]int{}, make([]bool, len(lines))
	for _, pattern := range order {
		purpose, uses := purposeOf(pattern), phrases[pattern]
		definition, calls := macroFor(purpose+"_"+strconv.Itoa(counts[purpose]+1), pattern, uses)
		saving := -len(definition)
		for i, p := range uses {
			saving += len(strings.Join(lines[p.start:p.end], "\n")) - len(calls[i])
		}
		if saving < leastSaving {
			continue
		}
		counts[purpose]++
		definitions.WriteString("\n" + definition + "\n")
		for i, p := range uses {
			lines[p.start] = calls[i]
			for at := p.start + 1; at < p.end; at++ {
				replaced[at] = true
			}
		}
	}
	var file strings.Builder
	for i, line := range lines {
		if !replaced[i] {
			file.WriteString(line + "\n")
		}
		if strings.HasPrefix(line, "#include") && definitions.Len() > 0 {
			file.WriteString("\n// Each macro is instructions that recur in the kernels below. Its parameters are addresses.\n" + definitions.String())
		}
	}
	return []byte(strings.TrimSuffix(file.String(), "\n"))
}

func isVector(line string) bool {
	return slices.ContainsFunc([]string{"\tV", "\tK", "\tPREFETCH", "\tLONG", "\tWORD", "\tFMOV"}, func(opcode string) bool {
		return strings.HasPrefix(line, opcode) && line != "\tVZEROUPPER"
	})
}

// findPhrases cuts each row of vector instructions where it starts to repeat itself, and at each repetition.
func findPhrases(patterns []string) (phrases []phrase) {
	add := func(start, end int) {
		if end-start >= shortestPhrase {
			phrases = append(phrases, phrase{start: start, end: end})
		}
	}
	for start := 0; start < len(patterns); start++ {
		end := start
		for end < len(patterns) && patterns[end] != "" {
			end++
		}
		for at := start; at < end; {
			period, times := repetition(patterns[at:end])
			if times == 0 {
				at++
				continue
			}
			add(start, at)
			for range times {
				add(at, at+period)
				at += period
			}
			start = at
		}
		add(start, end)
		start = end
	}
	return phrases
}

// repetition finds the longest start of a row that is the same instructions several times. times is 0 if there is none.
func repetition(row []string) (period, times int) {
	for length := shortestPhrase; length <= min(longestPeriod, len(row)/2); length++ {
		count := 1
		for (count+1)*length <= len(row) && slices.Equal(row[:length], row[count*length:(count+1)*length]) {
			count++
		}
		if count > 1 && count*length > period*times {
			period, times = length, count
		}
	}
	return period, times
}

// purposeOf names what some instructions are mostly for.
func purposeOf(pattern string) string {
	switch {
	case stores.MatchString(pattern):
		return "STORE"
	case 3*len(multiplies.FindAllString(pattern, -1)) > strings.Count(pattern, "\n"):
		return "MULTIPLY"
	case len(clears.FindAllString(pattern, -1)) > strings.Count(pattern, "\n"):
		return "CLEAR"
	}
	return "COMPUTE"
}

// macroFor returns the definition of a macro, and the line that stands for each use. An address
// is a parameter only if it differs among the uses.
func macroFor(name, pattern string, uses []phrase) (definition string, calls []string) {
	var parameters []string
	arguments := make([][]string, len(uses))
	known := map[string]string{} // the parameters, by all their arguments
	for i, first := range uses[0].addresses {
		column := make([]string, len(uses))
		for u, use := range uses {
			column[u] = use.addresses[i]
		}
		operand := first
		if slices.ContainsFunc(column, func(address string) bool { return address != first }) {
			key := strings.Join(column, " ")
			if known[key] == "" {
				known[key] = fmt.Sprint("a", len(parameters))
				parameters = append(parameters, known[key])
				for u := range uses {
					arguments[u] = append(arguments[u], column[u])
				}
			}
			operand = known[key]
		}
		pattern = strings.Replace(pattern, "@", operand, 1)
	}
	applied := func(list []string) string {
		if list == nil {
			return name
		}
		return name + "(" + strings.Join(list, ", ") + ")"
	}
	for _, list := range arguments {
		calls = append(calls, "\t"+applied(list))
	}
	lines := strings.Split("#define "+applied(parameters)+"\n"+pattern, "\n")
	for i, line := range lines[:len(lines)-1] {
		if code, note, found := strings.Cut(line, " //"); found {
			lines[i] = code + ` \ //` + note
		} else {
			lines[i] = line + ` \`
		}
	}
	return strings.Join(lines, "\n"), calls
}
