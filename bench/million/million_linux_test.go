package main

import (
	"strings"
	"testing"
)

const rightAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, World!"

func TestAnAnswerCountsOnlyWhenWhole(t *testing.T) {
	for cut := range len(rightAnswer) + 1 {
		if whole, err := checkAnswer([]byte(rightAnswer[:cut])); whole != (cut == len(rightAnswer)) || err != nil {
			t.Errorf("%q: got %v, %v", rightAnswer[:cut], whole, err)
		}
	}
}

func TestWrongAnswersAreErrors(t *testing.T) {
	for _, answer := range []string{
		strings.Replace(rightAnswer, "200 OK", "503 Service Unavailable", 1),
		strings.Replace(rightAnswer, "13", "130", 1),
		strings.Replace(rightAnswer, "World", "Wordl", 1),
		rightAnswer + rightAnswer,
		strings.Repeat("x", maxAnswerBytes),
	} {
		if whole, err := checkAnswer([]byte(answer)); whole || err == nil {
			t.Errorf("%q: got %v, %v; want an error", answer, whole, err)
		}
	}
}

func TestAQuarterOfMemoryStaysFree(t *testing.T) {
	m := machine{total: 400, available: 150, sockets: 9, socketLimit: 10}
	if m.roomFor(50) != nil || m.roomFor(51) == nil {
		t.Errorf("got %v for 50 and %v for 51, want room for 50 only", m.roomFor(50), m.roomFor(51))
	}
	m.sockets++
	if m.roomFor(0) == nil {
		t.Error("found room with the socket memory at its limit")
	}
}

func TestSharesAddUp(t *testing.T) {
	for _, total := range []int{0, 1, 63, 64, 1_000_001} {
		sum := 0
		for i := range 64 {
			sum += share(total, i, 64)
		}
		if sum != total {
			t.Errorf("the shares of %d add up to %d", total, sum)
		}
	}
}
