package launch_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/launch"
)

func TestChooseAgents(t *testing.T) {
	only := func(name string) func(*launch.Container) bool {
		return func(c *launch.Container) bool { return c.Name == name }
	}
	for _, test := range []struct {
		named        []string
		labelled     string
		mayHoldAgent func(*launch.Container) bool
		want         string
	}{
		{[]string{"a"}, "b", only("c"), "a"},
		{nil, "b", only("c"), "b"},
		{nil, "", only("c"), "c"},
		{nil, "", only("none"), "abc"},
		{nil, "", nil, "abc"},
	} {
		containers := []*launch.Container{{Name: "a", Agent: true}, {Name: "b"}, {Name: "c"}}
		if i := slices.IndexFunc(containers, only(test.labelled)); i >= 0 {
			containers[i].Labels = map[string]string{launch.RoleLabel: launch.RoleAgent}
		}
		launch.ChooseAgents(containers, test.named, test.mayHoldAgent)
		if got := strings.Join(launch.Names(launch.Agents(containers)), ""); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
