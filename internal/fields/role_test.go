package fields

import (
	"strings"
	"testing"
)

func TestEveryRoleIsFound(t *testing.T) {
	for r, name := range roleNames {
		if got := RoleOf(strings.ToUpper(name)); got != Role(r) {
			t.Errorf("%s has role %d, want %d", name, got, r)
		}
	}
}
