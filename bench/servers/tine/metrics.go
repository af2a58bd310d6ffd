//go:build metrics

package main

// A program that imports metrics counts and times every request.
import _ "github.com/tinehttp/tine/metrics"
