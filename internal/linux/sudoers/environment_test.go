package sudoers

import (
	"testing"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

func TestVariablesPassUntilBlocked(t *testing.T) {
	const rule = "agent ALL=NOPASSWD: /opt/run\n"
	base := system(t, "")
	for _, c := range []struct{ variable, before, after string }{
		{"BASH_ENV", `Defaults env_keep += "LANG BASH_ENV" # why`, `Defaults env_keep += "LANG" # why`},
		{"BASH_ENV", `Defaults env_keep = BASH_*`, `Defaults !env_keep`},
		{"BASH_ENV", "Defaults use_pty\nDefaults:agent env_check += BASH_ENV", "Defaults use_pty"},
		{"BASH_ENV", `Defaults use_pty, env_keep += "BASH_ENV=x*"`, `Defaults use_pty, env_keep -= "BASH_ENV=x*"`},
		{"NODE_OPTIONS", `Defaults!/opt/run !env_reset`, `Defaults!/opt/run env_reset`},
		{"PATH", `Defaults use_pty`, `Defaults secure_path="` + rootfs.DefaultPath + "\"\nDefaults use_pty"},
		{"PATH", `Defaults secure_path=/bin, !secure_path`, `Defaults secure_path=/bin, secure_path="` + rootfs.DefaultPath + `"`},
		{"PATH", `Defaults exempt_group=ops, secure_path=/bin`, `Defaults !exempt_group, secure_path="` + rootfs.DefaultPath + `"`},
	} {
		tree := withPolicy(base, c.before+"\n"+rule)
		env := onlyGrant(t, tree).Env
		tree = imagetest.Edited(tree, env.Block(c.variable))
		if !env.Passes(c.variable) || onlyGrant(t, tree).Env.Passes(c.variable) {
			t.Errorf("%s: %s should pass only before the repair", c.before, c.variable)
		}
		if got := imagetest.Content(tree, defaultFile); got != c.after+"\n"+rule {
			t.Errorf("%s: got %q", c.before, got)
		}
	}
}

func TestVariablesThatDoNotPass(t *testing.T) {
	tree := system(t, "")
	for _, defaults := range []string{
		"Defaults env_reset", "Defaults !env_reset", "Defaults env_keep += LD_PRELOAD, env_keep -= LD_PRELOAD",
		"Defaults env_keep += LD_PRELOAD, !env_keep", "Defaults:deploy env_keep += *", "Defaults env_keep += LD_PRELOA?",
	} {
		if onlyGrant(t, withPolicy(tree, defaults+"\nagent ALL=/opt/run\n")).Env.Passes("LD_PRELOAD") {
			t.Errorf("%s lets LD_PRELOAD through", defaults)
		}
	}
}

func TestSetenv(t *testing.T) {
	tree := system(t, "")
	for text, want := range map[string]bool{
		"agent ALL=/opt/run": false, "agent ALL=SETENV: /opt/run": true, "agent ALL=SETENV: !/bin/a, /opt/run": true,
		"agent ALL=ALL": true, "agent ALL=NOSETENV: ALL": false,
		"Defaults setenv\nagent ALL=/opt/run": true, "Defaults setenv\nagent ALL=NOSETENV: /opt/run": false,
	} {
		if got := onlyGrant(t, withPolicy(tree, text+"\n")).Env.Setenv; got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
