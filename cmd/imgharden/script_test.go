package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"imgharden": main}) }

// TestScripts runs the command as a user would. Beside testscript's own commands, a script has:
//
//	exits CODE ARGS...    runs imgharden, which must exit with CODE
//	image FILE DIR        builds an OCI layout from FILE, which has the form of package imagetest
//	                      with "== directive ==" for "-- directive --"
//	plant FILE...         replaces each <<KIND>> in the files with a made-up credential
//	secret NAME KIND      sets the variable NAME to the value of <<KIND>>
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "../../testdata/script",
		Setup: func(env *testscript.Env) error {
			// No script may meet the user's engine, logins or cache.
			env.Setenv("DOCKER_HOST", "unix://"+filepath.Join(env.WorkDir, "no-engine.sock"))
			for _, name := range []string{"DOCKER_CONFIG", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
				env.Setenv(name, filepath.Join(env.WorkDir, "."+strings.ToLower(name)))
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "image": image, "plant": plant, "secret": secretVariable},
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec("imgharden", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
		err = nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("imgharden exits %d, want %s\n%s%s", got, args[0], ts.ReadFile("stdout"), ts.ReadFile("stderr"))
	}
}

func image(ts *testscript.TestScript, _ bool, args []string) {
	text := strings.NewReplacer("\n== ", "\n-- ", " ==\n", " --\n").Replace
	builder, err := imagetest.Parse(text(text("\n" + ts.ReadFile(args[0]))))
	ts.Check(err)
	dir, err := layout.Write(ts.MkAbs(args[1]), empty.Index)
	ts.Check(err)
	ts.Check(dir.AppendImage(builder.Image()))
}

func plant(ts *testscript.TestScript, _ bool, files []string) {
	for _, name := range files {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(imagetest.Expand(ts.ReadFile(name))), 0o600))
	}
}

func secretVariable(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], imagetest.Secret(args[1]))
}
