//go:build !linux

package main

import "errors"

func run(options) error { return errors.New("this needs Linux, for its namespaces and epoll") }
