// Package prometheus tests package metrics by reading its pages with Prometheus's own parser and linter.
package prometheus
