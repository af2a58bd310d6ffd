package main

// The program's tests use libraries that it does not link.
import (
	_ "github.com/stretchr/testify/assert"
	_ "go.uber.org/goleak"
)
