package message

import (
	"bytes"
	"strings"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/quirks"
)

// Parse replaces u with uri. One that starts with scheme:// has its own host, as has
// one that starts with "//" if host is empty; any other is a path on host. After
// ErrInvalidURI, u is empty.
func (u *URI) Parse(host, uri []byte) error {
	u.scratch = append(append(u.scratch[:0], host...), uri...) // they may be parts of u
	text := asString(u.scratch)
	u.DisablePathNormalizing = false
	u.clearParts()
	err := u.parse(text[:len(host)], text[len(host):])
	u.malformed = err != nil
	return err
}

// parse fills an empty u, or leaves it empty.
func (u *URI) parse(host, uri string) error {
	if hasControl(uri) {
		return ErrInvalidURI
	}
	scheme, rest := cutScheme(uri)
	authority, target, hasAuthority := cutAuthority(rest)
	if !hasAuthority || (scheme == "" && host != "") {
		scheme = ""
		authority = host
		target = uri
		if first := uri[:indexAnyOrEnd(uri, "/?#")]; strings.HasSuffix(first, ":") && strings.HasPrefix(uri[len(first):], "//") {
			return ErrInvalidURI // meant as a scheme, but not one
		}
	}
	if !validAuthority(authority) {
		return ErrInvalidURI
	}
	u.SetScheme(scheme)
	u.setAuthority(authority)
	u.setTarget(target)
	return nil
}

func (u *URI) setTarget(target string) {
	if i := strings.IndexByte(target, '#'); i >= 0 {
		assign(&u.hash, target[i+1:])
		u.hasHash = true
		target = target[:i]
	}
	if i := strings.IndexByte(target, '?'); i >= 0 {
		assign(&u.query, target[i+1:])
		u.hasQuery = true
		target = target[:i]
	}
	assign(&u.pathOriginal, target)
}

func (u *URI) setAuthority(authority string) {
	at := strings.LastIndexByte(authority, '@')
	username, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	u.SetUsername(username)
	u.SetPassword(password)
	u.username = unescape(u.username, '+')
	u.password = unescape(u.password, '+')
	u.SetHost(authority[at+1:])
	u.hostSource = hostOfURL
}

func indexAnyOrEnd(s, chars string) int {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return i
	}
	return len(s)
}

// cutScheme splits off a scheme and its colon (RFC 3986 3.1), if s starts with one.
func cutScheme(s string) (scheme, rest string) {
	for i := range len(s) {
		switch c := s[i]; {
		case (c|0x20)-'a' <= 'z'-'a':
		case i > 0 && (c-'0' < 10 || c == '+' || c == '-' || c == '.'):
		case i > 0 && c == ':':
			return s[:i], s[i+1:]
		default:
			return "", s
		}
	}
	return "", s
}

func cutAuthority(s string) (authority, rest string, found bool) {
	s, found = strings.CutPrefix(s, "//")
	if !found {
		return "", s, false
	}
	end := indexAnyOrEnd(s, "/?#")
	return s[:end], s[end:], true
}

func validAuthority(authority string) bool {
	if strings.Contains(authority, `\`) { // browsers end the host there
		return false
	}
	host := asBytes(authority[strings.LastIndexByte(authority, '@')+1:])
	if quirks.Enabled && escapesASCII(host) {
		return false
	}
	return fields.ValidInternationalHost(host)
}

// escapesASCII reports whether a host's name has a '%' that does not begin the escape of a
// byte beyond ASCII, which is all that RFC 3986 3.2.2 lets it escape.
func escapesASCII(host []byte) bool {
	if bytes.HasPrefix(host, []byte{'['}) { // there it begins a zone
		return false
	}
	for i, c := range host {
		if c == '%' && (i+2 >= len(host) || strings.IndexByte("89abcdefABCDEF", host[i+1]) < 0) {
			return true
		}
	}
	return false
}

// Update resolves a reference against u (RFC 3986 5.2) and makes u the result. Bytes
// that a URI may not hold are escaped. A reference whose host is malformed empties u,
// as does one that changes to http or https and names no host. A client which follows
// it then fails, and does not repeat its request.
func (u *URI) Update(newURI string) {
	if u.resolve(newURI) != nil {
		u.clearParts()
		u.malformed = true
	}
}

// UpdateBytes is Update with bytes.
func (u *URI) UpdateBytes(newURI []byte) { u.Update(asString(newURI)) }

// UpdateBytesErr is UpdateBytes, but returns ErrInvalidURI and leaves u as it is if
// Update would empty u or the reference holds a control character.
func (u *URI) UpdateBytesErr(newURI []byte) error {
	if hasControl(asString(newURI)) {
		return ErrInvalidURI
	}
	return u.resolve(asString(newURI))
}

func (u *URI) resolve(reference string) error {
	u.scratch = appendEscaped(u.scratch[:0], asBytes(reference), &referenceBytes)
	scheme, rest := cutScheme(asString(u.scratch))
	authority, rest, hasAuthority := cutAuthority(rest)
	rest, hash, hasHash := strings.Cut(rest, "#")
	path, query, hasQuery := strings.Cut(rest, "?")
	isWeb := scheme == "" || equalFold(scheme, "http") || equalFold(scheme, "https")
	// Browsers find a host in "///x" and "https:x". Neither may lead to one here.
	isAbsolute := hasAuthority || !isWeb
	hasSpace := strings.Contains(authority[strings.LastIndexByte(authority, '@')+1:], "%20") // escaped above
	if hasAuthority && (hasSpace || !validAuthority(authority) || (isWeb && (authority == "" || strings.HasSuffix(authority, "@")))) {
		return ErrInvalidURI
	}
	if !isAbsolute && scheme != "" && !fields.EqualFold(u.Scheme(), scheme) { // only u's own may be ignored (RFC 3986 5.2.2)
		return ErrInvalidURI
	}
	switch {
	case isAbsolute:
		if scheme != "" {
			u.SetScheme(scheme)
		}
		u.setAuthority(authority)
		u.SetEncodedPath(path)
		u.opaque = !hasAuthority
	case strings.HasPrefix(path, "/"):
		u.SetEncodedPath(path)
	case path != "":
		u.requestURI = u.appendPath(u.requestURI[:0], &encodedPathBytes)
		u.SetEncodedPath(asString(u.requestURI[:bytes.LastIndexByte(u.requestURI, '/')+1]))
		u.pathOriginal = append(u.pathOriginal, path...)
	}
	if path != "" && !u.opaque {
		u.pathOriginal = removeDotSegments(u.pathOriginal, keepDoubledSlashes)
	}
	if isAbsolute || path != "" || hasQuery {
		u.SetQueryString(query)
		u.hasQuery = hasQuery
	}
	u.SetHash(hash)
	u.hasHash = hasHash
	return nil
}

// Resolve is Update, but returns ErrInvalidURI and leaves u as it is where that empties u.
func (u *URI) Resolve(reference string) error { return u.resolve(reference) }

func locationOf(base *URI, text []byte) []byte {
	reference := asString(text)
	base.DisablePathNormalizing = true // the client resolves against the path that it has sent
	if strings.HasPrefix(reference, "///") {
		reference = reference[len(reference)-len(strings.TrimLeft(reference, "/"))-1:]
	}
	base.malformed = false
	resolved := base.resolve(reference) == nil
	scheme, rest := cutScheme(reference)
	switch hasAuthority := strings.HasPrefix(rest, "//"); {
	case resolved && hasAuthority && scheme == "":
		return base.FullURI()[len(base.Scheme())+len(":"):]
	case resolved && (hasAuthority || base.opaque):
		return base.FullURI()
	}
	// Browsers find a host in a path that starts with two slashes, or with a backslash.
	base.requestURI = base.appendPath(base.requestURI[:0], &encodedPathBytes)
	path := bytes.TrimLeft(base.requestURI, "/")
	base.fullURI = appendEncodedPath(append(base.fullURI[:0], '/'), path, &passedPathBytes)
	base.fullURI = base.appendHash(base.appendQuery(base.fullURI))
	return base.fullURI
}
