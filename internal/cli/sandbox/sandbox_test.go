package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/launch/kube"
	"github.com/imgharden/imgharden/internal/launch/run"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

const (
	samplePolicy = `{"permissions": {"deny": ["WebSearch"]}}` + "\n"
	// awkward means something to a shell, to CSV, to YAML and to compose.
	awkward = "it's \"$HOME\", `a` #b; *"
)

func sampleAgent() Agent {
	return Agent{
		Image: "agent", User: "agent", UID: 1000, GID: 1000, Home: "/home/agent", Keys: []string{"ANTHROPIC_API_KEY"},
		Policies: []Dir{{Target: "/etc/claude-code", Files: agent.Dir{"managed-settings.json": {Content: []byte(samplePolicy)}}}},
	}
}

func render(t testing.TB, o Options, agents ...Agent) string {
	t.Helper()
	s, err := New(agents, o)
	if err != nil {
		t.Fatal(err)
	}
	text, err := s.Text()
	if err != nil {
		t.Fatal(err)
	}
	if err := s.WriteFiles(); err != nil {
		t.Fatal(err)
	}
	return text
}

// readBack reads text as the program for its format would.
func readBack(t *testing.T, format Format, text string) (*launch.Container, error) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		return nil, err
	}
	var containers []*launch.Container
	var err error
	switch format {
	case DevContainer:
		return devcontainer.Read(t.Context(), file, nil)
	case Compose:
		containers, err = compose.Read(t.Context(), file, nil)
	case Kubernetes:
		containers, err = kube.Read(kube.File{Name: file, Content: []byte(text)})
	default:
		words, _ := shell.Fields(text, nil)
		containers, err = run.Read(t.Context(), words, nil)
	}
	if err != nil {
		return nil, err
	}
	return containers[0], nil
}

func TestTextStaysText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "é", " ", "'", `"`, "$", "$A", "`", `\`, ",", ":", ": ", "#", "*", "~", "=", "-", "no", "1", ";", "&"})
	word := rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(list []string) string { return strings.Join(list, "") })
	seeded.Check(t, func(r *rapid.T) {
		a := sampleAgent()
		a.User = "u" + word.Draw(r, "user")
		a.Home = "/h" + word.Draw(r, "home")
		o := Options{
			Format:  rapid.SampledFrom([]Format{Docker, Compose, DevContainer}).Draw(r, "format"),
			Command: append(rapid.SliceOfN(word, 0, 3).Draw(r, "command"), "two\nlines"),
			Dir:     launch.Resolve(t.TempDir()) + "/d" + word.Draw(r, "dir"),
		}
		text := render(t, o, a)
		c, err := readBack(t, o.Format, text)
		if err != nil {
			r.Fatalf("%v in:\n%s", err, text)
		}
		command := c.Command.Value
		if o.Format == DevContainer {
			command = c.Hooks[0].Argv
		}
		home := slices.ContainsFunc(c.Mounts, func(m launch.Mount) bool { return m.Target == a.Home })
		policy := slices.ContainsFunc(c.Mounts, func(m launch.Mount) bool { return filepath.Dir(m.Source) == o.Dir && m.ReadOnly })
		if c.User.Value != a.User || !slices.Equal(command, o.Command) || !home || !policy {
			r.Fatalf("read back as %+v from:\n%s", c, text)
		}
	})
}

func TestNamesAreDistinct(t *testing.T) {
	s := &Sandbox{}
	for _, image := range []string{"r.example:1/team/My_Agent:1@sha256:0", "my-agent", "my-agent-proxy", "sha256:0", "x-proxy", "x"} {
		s.members = append(s.members, member{name: s.freeName(image)})
	}
	for i, want := range []string{"my-agent", "my-agent-2", "my-agent-proxy-2", "agent", "x-proxy", "x-2"} {
		if got := s.members[i].name; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("ws/inner", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("ws/inner", "link"); err != nil {
		t.Skip(err)
	}
	for want, o := range map[string]Options{
		"starts one image":          {Format: DevContainer},
		"add --format compose":      {Limits: Limits{AllowHosts: []string{"a.test"}}},
		`"a.test/v1" is not a host`: {Format: Compose, Limits: Limits{AllowHosts: []string{"https://me:word@a.test/v1"}}},
		`"*" is not a host`:         {Format: Compose, Limits: Limits{AllowHosts: []string{"*"}}},
		`"a:70000" is not a host`:   {Format: Compose, Limits: Limits{AllowHosts: []string{"a:70000"}}},
		"agent-2-proxy is a part":   {Format: Compose, Limits: Limits{AllowHosts: []string{"agent-2-proxy"}}},
		"no use without":            {ProxyImage: "p"},
		"and no value":              {Limits: Limits{Variables: []string{"A=b"}}},
		"is not a directory":        {Workspaces: []string{"missing"}},
		"engine's socket":           {Workspaces: []string{"/"}},
		"ws/new lies in the work":   {Workspaces: []string{"ws"}, Dir: "ws/new"},
		"link/new lies in the work": {Workspaces: []string{"ws"}, Dir: "link/new"},
		"the workspace lies in ws":  {Workspaces: []string{"ws/inner"}, Dir: "ws"},
		"overlaps another":          {Workspaces: []string{"ws", "link"}, Dir: "state"},
		"3 workspaces do not fit":   {Workspaces: []string{"a", "b", "c"}},
		`"a\x1b" cannot be printed`: {Dir: "a\x1b"},
	} {
		if _, err := New([]Agent{sampleAgent(), sampleAgent()}, o); err == nil || !strings.Contains(err.Error()+fault.Hint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFilesAreNeverOverwritten(t *testing.T) {
	for want, tamper := range map[string]func(file string) error{
		"has different content": func(file string) error { return os.WriteFile(file, []byte("mine"), 0o644) },
		"is not what":           func(file string) error { return os.WriteFile(file+".more", nil, 0o644) },
		"is closed":             func(file string) error { return os.Chmod(file, 0o600) },
		"lacks a file":          os.Remove,
	} {
		s, err := New([]Agent{sampleAgent(), sampleAgent()}, Options{Dir: t.TempDir()})
		if err != nil || s.WriteFiles() != nil || s.WriteFiles() != nil {
			t.Fatal("the same files cannot be written twice:", err)
		}
		file := filepath.Join(s.PathOf(sampleAgent().Policies[0]), "managed-settings.json")
		if err := tamper(file); err != nil {
			t.Fatal(err)
		}
		before, _ := os.ReadFile(file)
		err = s.WriteFiles()
		if after, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), want) || !slices.Equal(before, after) {
			t.Errorf("got %v and %q, want %q and %q", err, after, want, before)
		}
	}
}

// hardening lists the settings of a launch that every format must carry.
func hardening(c *launch.Container) []string {
	_, setuid := c.Holds("SETUID")
	list := []string{fmt.Sprint(c.User.Value, setuid, c.NoNewPrivileges().Value, c.ReadOnly.Value, len(c.Networks))}
	for _, m := range c.Mounts {
		list = append(list, fmt.Sprintln(m.Type, m.Source, m.Target, m.Options, m.ReadOnly))
	}
	for _, v := range c.Env {
		list = append(list, v.Assignment())
	}
	slices.Sort(list)
	return list
}

func TestEachFormatReadsBackAsTheModel(t *testing.T) {
	homeless := sampleAgent()
	homeless.Home = ""
	// A pod has volumes of its own kinds, and so its own tests.
	for _, format := range []Format{Docker, Compose, DevContainer} {
		for _, a := range []Agent{sampleAgent(), homeless} {
			o := Options{Format: format, Dir: t.TempDir(), Workspaces: []string{t.TempDir()}, Limits: Limits{Deny: deny.Set{deny.Egress}}}
			s, err := New([]Agent{a}, o)
			if err != nil {
				t.Fatal(err)
			}
			c, err := readBack(t, format, render(t, o, a))
			if err != nil {
				t.Fatal(err)
			}
			if got, want := hardening(c), hardening(s.containers()[0]); !slices.Equal(got, want) {
				t.Errorf("%s reads back as %q, want %q", format, got, want)
			}
		}
	}
}
