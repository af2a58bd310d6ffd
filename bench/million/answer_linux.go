package main

import (
	"bytes"
	"fmt"

	"github.com/tinehttp/tine/bench/internal/site"
)

const maxAnswerBytes = 1 << 10

var (
	request = []byte("GET " + site.PathHello + " HTTP/1.1\r\nHost: localhost\r\n" + site.AcceptText + "\r\nConnection: keep-alive\r\n\r\n")

	statusLine = []byte("HTTP/1.1 200 OK\r\n")
	lengthLine = fmt.Appendf(nil, "\r\nContent-Length: %d\r\n", len(site.Hello))
	blankLine  = []byte("\r\n\r\n")
)

// checkAnswer reports whether answer is whole and right. It returns an error once it cannot become so.
func checkAnswer(answer []byte) (whole bool, err error) {
	_, body, found := bytes.Cut(answer, blankLine)
	headIsRight := bytes.HasPrefix(answer, statusLine) && bytes.Contains(answer, lengthLine)
	switch {
	case !found && len(answer) < maxAnswerBytes, found && headIsRight && len(body) < len(site.Hello):
		return false, nil
	case headIsRight && string(body) == site.Hello:
		return true, nil
	}
	return false, fmt.Errorf("a wrong answer: %.200q", answer)
}
