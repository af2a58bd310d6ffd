package websocket

import (
	"slices"
	"strconv"
	"strings"
)

const (
	extensionsField = "Sec-WebSocket-Extensions"
	deflate         = "permessage-deflate"
	fullWindow      = "server_max_window_bits=15" // the only one that the library compresses with
)

// chooseDeflate returns the first acceptable offer of compression (RFC 7692 7), without
// its window sizes, and whether it names the server's window size. The library would
// accept malformed offers, and leave that size out of its answer.
func chooseDeflate(lines []string) (offer string, namesWindow bool) {
	for text := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		offer, namesWindow = readOffer(text)
		if offer != "" {
			break
		}
	}
	return offer, namesWindow
}

func readOffer(text string) (offer string, namesWindow bool) {
	parts := strings.Split(text, ";")
	offer = strings.TrimSpace(parts[0])
	if offer != deflate {
		return "", false
	}
	var seen []string
	for _, parameter := range parts[1:] {
		name, value, hasValue := strings.Cut(parameter, "=")
		name = strings.TrimSpace(name)
		value = strings.Trim(value, " \t\"")
		switch {
		case slices.Contains(seen, name):
			return "", false
		case (name == "server_no_context_takeover" || name == "client_no_context_takeover") && !hasValue:
			offer += "; " + name
		case name+"="+value == fullWindow:
			namesWindow = true
		case name != "client_max_window_bits" || (hasValue && !isWindowBits(value)):
			return "", false
		}
		seen = append(seen, name)
	}
	return offer, namesWindow
}

func isWindowBits(value string) bool {
	bits, _ := strconv.Atoi(value)
	return bits >= 8 && bits <= 15 && value == strconv.Itoa(bits)
}
