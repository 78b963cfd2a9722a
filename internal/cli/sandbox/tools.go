package sandbox

import (
	_ "embed"
	"fmt"
	"path"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
)

const gitConfigFile = "/opt/imgharden/gitconfig"

//go:embed apt-user.sh
var aptUser string

// tools returns the single files that make the sandbox a place to work in. Each Target is that of the file.
func (m member) tools() (files []Dir) {
	add := func(target string, f agent.File) {
		files = append(files, Dir{Target: target, Files: agent.Dir{path.Base(target): f}})
	}
	if m.usesGit() {
		// As the system's config, it gives way to an identity that the repository or the image sets.
		const config = "[safe]\n\tdirectory = %[1]s\n\tdirectory = %[2]s\n\tdirectory = %[2]s/.git\n" +
			"[user]\n\tname = %[3]s\n\temail = %[3]s@sandbox.invalid\n[include]\n\tpath = /etc/gitconfig\n"
		content := fmt.Appendf(nil, config, workspaceTarget, originalTarget, m.name)
		add(gitConfigFile, agent.File{Content: content})
	}
	if m.HasApt && !m.offline {
		script := strings.ReplaceAll(aptUser, "\r\n", "\n") // As git may check it out on Windows.
		add("/usr/local/bin/apt-user", agent.File{Content: []byte(script), Executable: true})
	}
	return files
}

func (m member) usesGit() bool { return m.HasGit && m.workspace != "" }
