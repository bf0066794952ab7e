package chars

import (
	"strings"
	"sync"
	"unicode"
)

// Space returns Unicode's White_Space.
func Space() Set { return OfTable(unicode.White_Space) }

// Property returns what \p{name} matches in Oniguruma, which ignores case and separators in a name.
func Property(name string) (Set, bool) {
	set, ok := properties()[looseName(name)]
	return set, ok
}

func looseName(name string) string {
	return strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(name))
}

var properties = sync.OnceValue(func() map[string]Set {
	sets := map[string]Set{}
	put := func(set Set, names ...string) {
		for _, name := range names {
			sets[looseName(name)] = set
		}
	}
	for name, table := range unicode.Scripts {
		put(OfTable(table), name)
	}
	assigned := Set{{0xD800, 0xDFFF}}
	put(assigned, "Cs")
	for name := range strings.FieldsSeq("Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co") {
		set := Named(name)
		put(set, name)
		put(Union(sets[looseName(name[:1])], set), name[:1])
		assigned = Union(assigned, set)
	}
	put(assigned, "Assigned")
	put(assigned.Not(), "Cn")
	put(Union(sets["c"], sets["cn"], sets["cs"]), "C")
	put(Union(sets["lu"], sets["ll"], sets["lt"]), "LC")
	for alias, name := range unicode.CategoryAliases {
		put(sets[looseName(name)], alias)
	}
	for _, name := range []string{"Word", "Han", "Emoji", "Emoji_Presentation", "Extended_Pictographic"} {
		put(Named(name), name)
	}
	put(Named("Alpha"), "Alpha", "Alphabetic")
	put(Named("Upper"), "Upper", "Uppercase")
	put(Named("Lower"), "Lower", "Lowercase")
	put(Named("Posix_Punct"), "XPosixPunct")
	put(Union(sets["alpha"], sets["nd"]), "Alnum")
	put(Space(), "Space", "White_Space")
	put(Union(sets["zs"], Of("\t")), "Blank")
	put(Union(Space(), sets["cc"], sets["cn"], sets["cs"]).Not(), "Graph")
	put(Union(sets["graph"], sets["z"], Of("\u0085")), "Print")
	put(Of("0123456789ABCDEFabcdef"), "XDigit")
	put(Set{{0, unicode.MaxASCII}}, "ASCII")
	put(Any, "Any")
	return sets
})
