package codec

import "bytes"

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
	others := weightOf(accepted, "*")
	weigh := func(name Coding) int {
		weight := weightOf(accepted, name)
		if weight == unlisted && name == Gzip {
			weight = weightOf(accepted, "x-gzip")
		}
		if weight == unlisted {
			return others
		}
		return weight
	}
	best := -1
	most := 0
	for i := 0; i < len(offered) && most < fullWeight; i++ {
		if weight := weigh(offered[i]); weight > most {
			best = i
			most = weight
		}
	}
	if most < fullWeight && weigh("identity") > most {
		return -1
	}
	return best
}

// Names reports whether the values of a field of weighted choices, such as Accept,
// list this very one and do not refuse it.
func Names(accepted [][]byte, choice string) bool { return weightOf(accepted, Coding(choice)) > 0 }

// weightOf returns thousandths, or unlisted.
func weightOf(accepted [][]byte, name Coding) int {
	for _, list := range accepted {
		for len(list) > 0 {
			var element []byte
			element, list, _ = bytes.Cut(list, []byte{','})
			coding, parameters, _ := bytes.Cut(element, []byte{';'})
			coding = bytes.TrimSpace(coding)
			if len(coding) == len(name) && bytes.EqualFold(coding, []byte(name)) {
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
			weight = weight + int(c-'0')*place
			place = place / 10
		default:
			return 0
		}
	}
	return min(weight, fullWeight)
}
