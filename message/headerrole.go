package message

// A role is how a field differs from the ordinary ones.
type role uint8

const (
	ordinary role = iota
	roleContentType
	roleContentLength
	roleTransferEncoding
	roleConnection
	roleTrailer
	roleDate
	roleServer
	roleHost
	roleUserAgent
	roleCookie
	roleSetCookie
)

var roleNames = [...]string{
	roleContentType:      HeaderContentType,
	roleContentLength:    HeaderContentLength,
	roleTransferEncoding: HeaderTransferEncoding,
	roleConnection:       HeaderConnection,
	roleTrailer:          HeaderTrailer,
	roleDate:             HeaderDate,
	roleServer:           HeaderServer,
	roleHost:             HeaderHost,
	roleUserAgent:        HeaderUserAgent,
	roleCookie:           HeaderCookie,
	roleSetCookie:        HeaderSetCookie,
}

// roleCandidates is indexed by a name's length and first letter, which tell the roles apart.
var roleCandidates = func() (candidates [len(HeaderTransferEncoding) + 1][32]role) {
	for r := ordinary + 1; int(r) < len(roleNames); r++ {
		candidates[len(roleNames[r])][roleNames[r][0]%32] = r
	}
	return candidates
}()

func roleOf(name string) role {
	if name == "" || len(name) >= len(roleCandidates) {
		return ordinary
	}
	if r := roleCandidates[len(name)][name[0]%32]; r != ordinary && equalFold(name, roleNames[r]) {
		return r
	}
	return ordinary
}
