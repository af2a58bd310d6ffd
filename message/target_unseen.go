package message

func targetIsUnseen(req *Request) bool {
	return !req.uriParsed && req.shownTarget.End == 0 && req.Header.target.Received.End > 0
}
