package repair

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

var (
	variableName = regexp.MustCompile(`^\w+$`)
	plainPath    = regexp.MustCompile(`^[\w@+./-]+$`)
	notInID      = regexp.MustCompile(`[^\w-]+`)
)

// adviseOnSecrets shows how to keep each secret out of the build, since no later instruction can remove one.
func (w *writer) adviseOnSecrets(findings []lint.Finding, gate lint.Severity) {
	secrets := slices.DeleteFunc(slices.Clone(findings), func(f lint.Finding) bool { return f.Secret == nil || !f.Fails(gate) })
	if len(secrets) == 0 {
		return
	}
	w.comment("No later instruction can remove a secret. Rotate each one, take it out of the instruction")
	w.comment("that adds it, and pass it at launch, or to the one command of the build that needs it.")
	for _, f := range secrets {
		w.comment("- %s", strings.TrimPrefix(f.Path+": "+f.Message, ": "))
		id := "token"
		inRun := "env=TOKEN"
		inBuild := "env=TOKEN"
		if name := f.Secret.Variable; variableName.MatchString(name) {
			id = name
			inRun = "env=" + name
			inBuild = "env=" + name
		} else if plainPath.MatchString(f.Path) {
			id = strings.Trim(notInID.ReplaceAllString(path.Base(f.Path), "-"), "-")
			inRun = "target=" + f.Path
			inBuild = "src=FILE"
		}
		w.comment("    RUN --mount=type=secret,id=%s,%s COMMAND", id, inRun)
		w.comment("    docker build --secret id=%s,%s .", id, inBuild)
	}
	w.WriteString("\n")
}
