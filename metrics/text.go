package metrics

import (
	"bytes"
	"fmt"
	"strings"
)

var (
	helpEscaper  = strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	valueEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)
)

// A page is text in Prometheus's exposition format.
type page struct {
	bytes.Buffer
	name string // of the latest family
}

func (p *page) family(name, kind, help string) {
	p.name = name
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %s %s\n", name, helpEscaper.Replace(help), name, kind)
}

// sample adds a number to the latest family. suffix follows the family's name.
func (p *page) sample(suffix string, number any) {
	fmt.Fprintf(p, "%s%s %v\n", p.name, suffix, number)
}

func label(name, value string) string { return "{" + pair(name, value) + "}" }

func pair(name, value string) string { return name + `="` + valueEscaper.Replace(value) + `"` }
