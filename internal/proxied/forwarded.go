package proxied

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Client finds the client in the lines of a field that a trusted peer has sent.
// They are those of Forwarded (RFC 7239) if standard is set, and otherwise plain
// lists of addresses.
//
// Each proxy appends its own peer, and an untrusted peer can forge all entries before its
// own. So the search runs from the end. It stops at the first address outside n, or before
// an entry that is not an address. The result is zero if the last entry is not an address.
func (n *Networks) Client(lines [][]byte, standard bool) (client netip.AddrPort) {
	for _, line := range slices.Backward(lines) {
		// Package netip parses only strings. Nothing keeps this one.
		for list := unsafe.String(unsafe.SliceData(line), len(line)); list != ""; {
			var entry string
			list, entry = cutLast(list, ',')
			if entry == "" {
				continue
			}
			if standard {
				entry = forParameter(entry)
			}
			hop := parseNode(entry)
			if !hop.IsValid() {
				return client
			}
			client = hop
			if !n.holdsIP(hop.Addr()) {
				return client
			}
		}
	}
	return client
}

// cutLast splits at the last separator outside quotes. It reads backwards, so a
// quote that a client leaves open cannot swallow what a proxy has added.
func cutLast(list string, separator byte) (before, last string) {
	quoted := false
	for i := len(list) - 1; i >= 0; i-- {
		switch {
		case list[i] == '"' && (i-len(strings.TrimRight(list[:i], `\`)))%2 == 0:
			quoted = !quoted
		case list[i] == separator && !quoted:
			return list[:i], strings.Trim(list[i+1:], " \t")
		}
	}
	return "", strings.Trim(list, " \t")
}

// forParameter returns the value of an element's "for" parameter, or "" if it has two.
func forParameter(element string) (node string) {
	for found := false; element != ""; {
		var pair string
		element, pair = cutLast(element, ';')
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, "for") {
			if found {
				return ""
			}
			node = value
			found = true
		}
	}
	if strings.HasPrefix(node, `"`) && strings.Contains(node, `\`) {
		return quotedPairs.Replace(node)
	}
	return node
}

// quotedPairs undoes the escapes of a quoted string (RFC 9110 5.6.4).
var quotedPairs = strings.NewReplacer(`\\`, `\`, `\`, "")

// parseNode takes an address with or without quotes, brackets and a port.
func parseNode(node string) netip.AddrPort {
	host := strings.Trim(node, `"`)
	port := ""
	if inner, bracketed := strings.CutPrefix(host, "["); bracketed {
		host, port, _ = strings.Cut(inner, "]")
		port = strings.TrimPrefix(port, ":")
	} else if strings.Count(host, ":") == 1 {
		host, port, _ = strings.Cut(host, ":")
	}
	host, _, _ = strings.Cut(host, "%") // a zone means nothing on another machine
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return netip.AddrPort{}
	}
	var number uint64
	if port != "" && port[0] != '_' { // "_" begins an obfuscated port (RFC 7239 6.3)
		number, err = strconv.ParseUint(port, 10, 16)
		if err != nil {
			return netip.AddrPort{}
		}
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(number))
}
