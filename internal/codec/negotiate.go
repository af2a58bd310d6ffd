package codec

import (
	"bytes"

	"github.com/tinehttp/tine/internal/fields"
)

const (
	unlisted   = -1
	fullWeight = 1000
)

// Negotiate returns the index of the offered coding to which the values of
// Accept-Encoding give the most weight (RFC 9110 12.5.3), the first among equals.
// It returns -1 if they accept none, or prefer no coding at all.
func Negotiate(accepted [][]byte, offered []Coding) int {
	if len(accepted) == 0 {
		return -1
	}
	best, most := -1, 0
	for i := 0; i < len(offered) && most < fullWeight; i++ {
		if weight := weigh(accepted, offered[i]); weight > most {
			best = i
			most = weight
		}
	}
	if most < fullWeight && weigh(accepted, "identity") > most {
		return -1
	}
	return best
}

// weigh is weightOf, with the alias of gzip and the wildcard.
func weigh(accepted [][]byte, name Coding) int {
	weight := weightOf(accepted, name)
	if weight == unlisted && name == Gzip {
		weight = weightOf(accepted, "x-gzip")
	}
	if weight == unlisted {
		weight = weightOf(accepted, "*")
	}
	return weight
}

// Names reports whether the values of a field of weighted choices, such as Accept,
// list this very one and do not refuse it.
func Names(accepted [][]byte, choice string) bool { return weightOf(accepted, Coding(choice)) > 0 }

// weightOf returns thousandths, or unlisted. name is in lower case.
func weightOf(accepted [][]byte, name Coding) int {
	for _, list := range accepted {
		// It is quicker to look for the name than to take the list apart.
		for start := 0; start+len(name) <= len(list); start++ {
			if list[start]|0x20 != name[0] || !fields.EqualFold(list[start:start+len(name)], string(name)) {
				continue
			}
			before := bytes.TrimRight(list[:start], " \t")
			after := fields.SkipSpace(list[start+len(name):])
			switch {
			case len(before) > 0 && before[len(before)-1] != ',':
			case len(after) == 0 || after[0] == ',':
				return fullWeight
			case after[0] == ';':
				parameters, _, _ := bytes.Cut(after, []byte{','})
				return findWeight(parameters)
			}
		}
	}
	return unlisted
}

// findWeight heeds a q in any place (RFC 9110 12.5.1).
func findWeight(parameters []byte) int {
	for len(parameters) > 0 {
		var parameter []byte
		parameter, parameters, _ = bytes.Cut(parameters, []byte{';'})
		if key, value, _ := bytes.Cut(parameter, []byte{'='}); bytes.EqualFold(bytes.TrimSpace(key), []byte{'q'}) {
			return parseWeight(value)
		}
	}
	return fullWeight
}

// parseWeight takes a weight that it cannot read for a refusal, which is always safe.
func parseWeight(value []byte) int {
	weight := 0
	place := fullWeight
	for i, c := range bytes.TrimSpace(value) {
		switch {
		case c == '.' && i <= 1:
			place = fullWeight / 10
		case c >= '0' && c <= '9':
			weight += int(c-'0') * place
			place /= 10
		default:
			return 0
		}
	}
	return min(weight, fullWeight)
}
