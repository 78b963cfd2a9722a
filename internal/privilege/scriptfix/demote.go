package scriptfix

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// AsAgentPath is the script that runs a command as the agent.
const AsAgentPath = shell.HelperPrefix + "as-agent"

const codeEffect = "plant code that root runs"

// demote has a step that obeys the agent's files run as the agent. If it is a script that needs root,
// root runs a copy of its own instead.
func (p *Planner) demote(r startup.Run, f judge.Flaw) *Repair {
	helpers, ok := p.asAgent()
	if r.Name == startup.HealthCheck && ok && !p.needsRoot(r.Trace, nil) && !slices.Contains(r.Argv, AsAgentPath) {
		wrap := edit.WrapHealthCheck{Program: AsAgentPath}
		return &Repair{"runs the health check as " + p.Agent.DisplayName(), codeEffect, append(helpers, wrap)}
	}
	if f.At.Path == "" && f.Load != nil && slices.Contains(r.Argv[:r.Entrypoint], f.Load.Path) {
		repair, copied := p.rootsCopy(f.Load.Path)
		if repair != nil {
			repair.Edits = append(repair.Edits, edit.MoveEntrypoint{From: f.Load.Path, To: copied})
		}
		return repair
	}
	s, editable := p.stepAt(f.Site)
	if !editable || s.has(AsAgentPath) {
		return nil
	}
	if script := p.agentsScript(r, f.Site); script != "" && p.needsRoot(p.follow(script), nil) {
		return p.copyForRoot(s, script)
	}
	insertion, found := s.before("", AsAgentPath)
	needsRoot := slices.ContainsFunc(p.started(), func(r startup.Run) bool { return p.needsRoot(r.Trace, &f.Site) })
	if !ok || !found || needsRoot {
		return nil
	}
	return &Repair{"runs the step as " + p.Agent.DisplayName(), codeEffect, append(helpers, insertion)}
}

// DropAtHandovers has an entrypoint that keeps root give its command to the agent. It returns nil if it cannot be edited.
func (p *Planner) DropAtHandovers() *Repair {
	edits, ok := p.asAgent()
	sites := slices.DeleteFunc(p.PlainHandovers(nil), func(site shell.Site) bool { return !site.User.IsRoot() })
	if !ok || len(sites) == 0 {
		return nil
	}
	for _, site := range sites {
		s, editable := p.stepAt(site)
		if !editable {
			return nil
		}
		insertion, found := s.before("", AsAgentPath)
		if !found || slices.ContainsFunc(p.started(), func(r startup.Run) bool { return p.needsRoot(r.Trace, &site) }) {
			return nil
		}
		if !slices.Contains(edits, insertion) {
			edits = append(edits, insertion)
		}
	}
	return &Repair{"has the entrypoint, which needs root, run its command as " + p.Agent.DisplayName(), "get the container as root", edits}
}

// touchesAgentsFile reports whether a program that is not modelled is given a file of the agent's, and none of root's.
func (p *Planner) touchesAgentsFile(c *shell.Call) bool {
	if c == nil || c.Modelled {
		return false
	}
	var names []string
	for _, arg := range append(slices.Clip(c.Args), c.Input) {
		names = append(names, shell.MentionedPaths(strings.NewReplacer("(", " ", ",", " ").Replace(arg.Text))...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "/dev/") })
	isAgents := func(name string) bool { return p.Access.CanReplace(name) }
	return slices.ContainsFunc(names, isAgents) && !slices.ContainsFunc(names, func(name string) bool {
		return !isAgents(name) && judge.IsSystemPath(name)
	})
}

// agentsScript returns the script in the image that a step runs and that the agent can change, or "".
func (p *Planner) agentsScript(r startup.Run, site shell.Site) string {
	for _, l := range r.Loads {
		f := p.Tree.Stat(l.Path)
		if sameStep(l.Site, site) && l.How <= shell.Searched && f != nil && f.Mode.IsRegular() && p.Access.CanChange(l.Path) {
			return l.Path
		}
	}
	return ""
}

// follow traces a script as the image has it.
func (p *Planner) follow(script string) *shell.Trace {
	return p.trace(startup.Command{Argv: []string{script}, User: startup.Root}, false)
}

// needsRoot reports whether the agent could not do what root does in a trace, or only at one of its steps.
func (p *Planner) needsRoot(t *shell.Trace, only *shell.Site) bool {
	counts := func(site shell.Site) bool { return site.User.IsRoot() && (only == nil || sameStep(site, *only)) }
	isClosed := func(name argv.Value) bool { return path.IsAbs(name.Text) && !p.Access.CanChange(name.Pattern()) }
	asksWho := func(c shell.Call) bool { // the script would take the answer for its own account
		return only != nil && (c.Name == "id" || c.Name == "whoami") && len(c.Operands) == 0
	}
	return slices.ContainsFunc(t.Drops, func(d shell.Drop) bool { return counts(d.Site) }) ||
		slices.ContainsFunc(t.Calls, func(c shell.Call) bool { return counts(c.Site) && (startup.NeedsRoot(c) || asksWho(c)) }) ||
		slices.ContainsFunc(t.Writes, func(w shell.Write) bool {
			isShells := w.By == nil && only != nil // the shell opens a redirection, and stays root
			return counts(w.Site) && !isShells && isClosed(w.Path)
		}) ||
		slices.ContainsFunc(t.Changes, func(c shell.Change) bool {
			return counts(c.Site) && (isClosed(c.Path) || c.Owner.Text != "")
		})
}

// CopyDir holds root's copies of the agent's scripts.
const CopyDir = "/usr/lib/imgharden"

// findsSiblings matches a script that looks for files beside itself, which a copy would miss.
var findsSiblings = regexp.MustCompile(`dirname\b.*\$\{?(0|BASH_SOURCE)|\$\{(0|BASH_SOURCE[^}%]*)%`)

// rootsCopy returns the repair that makes a copy of a script which only root can change, at the same path below [CopyDir].
func (p *Planner) rootsCopy(script string) (repair *Repair, copied string) {
	text, err := p.Tree.ReadFile(script)
	if err != nil || bytes.ContainsRune(text, 0) || findsSiblings.Match(text) || p.Tree.IsMounted(script) {
		return nil, ""
	}
	copied = path.Join(CopyDir, script)
	edits := []edit.Edit{edit.WriteFile{Path: copied, Content: string(text), Mode: 0o755}}
	return &Repair{"has root run a copy of its own, " + copied, codeEffect, edits}, copied
}

// copyForRoot has a step name root's copy of a script.
func (p *Planner) copyForRoot(s step, script string) *Repair {
	i := slices.IndexFunc(s.words(), func(word *syntax.Word) bool {
		spelt := s.text[start(word):end(word)]
		return strings.HasSuffix(strings.Trim(spelt, `"'`), path.Base(script)) && !strings.HasPrefix(spelt, CopyDir)
	})
	if i < 0 {
		return nil
	}
	repair, copied := p.rootsCopy(script)
	if repair == nil {
		return nil
	}
	word := s.words()[i]
	repair.Edits = append(repair.Edits, edit.Splice{Path: s.path, Start: start(word), End: end(word), Text: argv.Quote(copied)[0]})
	return repair
}

// asAgent returns the edits that install [AsAgentPath]. It reports false if no program can change the account.
func (p *Planner) asAgent() ([]edit.Edit, bool) {
	name := p.agentName()
	tool := p.systemProgram("runuser", "gosu", "su-exec", "setpriv", "su")
	drop := map[string]string{
		"runuser": "-u " + name + " --", "gosu": name, "su-exec": name,
		"setpriv": fmt.Sprintf(`--reuid %s --regid "$(%s -g %[1]s)" --init-groups env HOME=%[3]s`,
			name, p.systemProgram("id"), argv.Quote(p.Agent.Home)[0]),
		"su": `-s /bin/sh -c 'exec "$0" "$@"' -- ` + name,
	}[program.Name(tool)]
	if drop == "" || p.systemProgram("id") == "" {
		return nil, false
	}
	text := fmt.Sprintf(`#!/bin/sh
# Runs a step of start-up as the agent, since it obeys the agent's files. Installed by imgharden fix.
[ "$(%s -u)" = 0 ] || exec "$@"
%s --hand-over "$@"
exec %s %s %s "$@"
`, p.systemProgram("id"), p.noFollow(), AgentEnvPath, tool, drop)
	return slices.Concat(p.install(AsAgentPath, text), p.install(shell.NoFollowPath, shell.NoFollow), p.installAgentEnv()), true
}
