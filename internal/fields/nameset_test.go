package fields

import "testing"

func TestNameSetMissesNoName(t *testing.T) {
	var built, loaded Table
	built.Add("if-none-MATCH", `"a"`)
	built.Add("Host", "a")
	built.CopyTo(&loaded)
	for _, table := range []*Table{&built, &loaded} {
		names := table.Names()
		if !names.MayHaveAny(NamesOf("Range", "If-None-Match")) || names.MayHaveAny(NamesOf("Range", "If-Match")) {
			t.Errorf("the set is %b", names)
		}
	}
}
