package message

// TargetIsUnseen reports whether the target of req is still as a peer sent it, and
// nobody has asked for its Path or URI. No decision can then rest on their reading of it.
func TargetIsUnseen(req *Request) bool {
	return !req.uriParsed && req.shownTarget.End == 0 && req.Header.target.received.End > 0
}
