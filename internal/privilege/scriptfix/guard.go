package scriptfix

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

const linkEffect = "lead a step of root's to another file with a link"

// guard repairs a step that a link of the agent's could lead astray.
func (p *Planner) guard(r startup.Run, f judge.Flaw) *Repair {
	s, ok := p.stepAt(f.Site)
	if !ok || s.Stmt == nil || p.needsLink(r, f) {
		return nil
	}
	if p.needsOnlyFlag(r, f) {
		if word := s.wordFor(f.Call.Name); word != nil && word.Lit() != "" {
			return &Repair{"has " + f.Call.Name + " follow no link", linkEffect, []edit.Edit{s.insert(end(word), " -h")}}
		}
	}
	if f.Change != nil && f.Call != nil && f.Call.Has("H L") {
		return withoutFollowing(s, f.Call.Name)
	}
	if !f.IsGuardable() {
		return p.demote(r, f)
	}
	edits := p.guardEdits(s, f)
	if len(edits) == 0 {
		return nil
	}
	return &Repair{
		Summary: "has the step set aside any link that leads out of the agent's own files", Effect: linkEffect,
		Edits: append(edits, p.install(shell.NoFollowPath, shell.NoFollow)...),
	}
}

var followingOption = regexp.MustCompile(`^-\w*[HL]`)

// withoutFollowing turns chown's options -H and -L into -P.
func withoutFollowing(s step, program string) *Repair {
	for _, word := range s.words() {
		if option := followingOption.FindString(word.Lit()); option != "" {
			at := start(word) + len(option)
			splice := edit.Splice{Path: s.path, Start: at - 1, End: at, Text: "P"}
			return &Repair{"has " + program + " follow no link", linkEffect, []edit.Edit{splice}}
		}
	}
	return nil
}

func (p *Planner) noFollow() string { return shell.NoFollowPath + " " + p.agentName() }

// agentName returns the agent's account as a word of a command.
func (p *Planner) agentName() string {
	return argv.Quote(strings.TrimPrefix(p.Agent.DisplayName(), "uid "))[0]
}

func (p *Planner) guardEdits(s step, f judge.Flaw) []edit.Edit {
	if f.Call != nil {
		if e, ok := s.before(f.Call.Name, p.noFollow()); ok && !s.has(shell.NoFollowPath) {
			return []edit.Edit{e}
		}
		return nil
	}
	i := slices.IndexFunc(s.Redirs, func(r *syntax.Redirect) bool { return start(r.Word) == f.Write.Word.Start })
	if i < 0 {
		return nil
	}
	opening := `"$(` + p.noFollow() + " --print "
	closing := `)"`
	word := s.Redirs[i].Word
	file, isGuarded := strings.CutPrefix(s.text[start(word):end(word)], opening)
	if isGuarded { // an earlier round did that, before it had another step run as the agent
		file = strings.TrimSuffix(file, closing)
	}
	switch {
	case p.mayRace(f.Site):
		return p.throughTee(s, s.Redirs[i], file)
	case isGuarded:
		return nil
	}
	return s.around(word, opening, closing)
}

// mayRace reports whether the agent's code may run during a step, on any branch.
func (p *Planner) mayRace(site shell.Site) bool {
	return slices.ContainsFunc(p.started(), func(r startup.Run) bool {
		return slices.ContainsFunc(r.Writes, func(w shell.Write) bool { return w.Racing && sameStep(w.Site, site) })
	})
}

// throughTee hands a redirection to tee, which the guard can run as the agent. The shell itself would open the file as root.
func (p *Planner) throughTee(s step, r *syntax.Redirect, file string) []edit.Edit {
	_, isSimple := s.Cmd.(*syntax.CallExpr)
	_, isBlock := s.Cmd.(*syntax.Block)
	tee := map[syntax.RedirOperator]string{syntax.RdrOut: "tee", syntax.AppOut: "tee -a"}[r.Op]
	words := s.words()
	if !isSimple && !isBlock || tee == "" || r.N != nil || s.Background || len(words) > 0 && isBuiltin(words[0].Lit()) {
		return nil
	}
	if start(r) < end(s.Cmd) {
		return nil
	}
	// The pipe goes after the other redirections, which are for the command. A here-document starts on the next line.
	last := end(s.Redirs[len(s.Redirs)-1].Word)
	pipe := " | " + p.noFollow() + " " + tee + " " + file + " >/dev/null"
	from := len(strings.TrimRight(s.text[:start(r)], " \t"))
	return []edit.Edit{edit.Splice{Path: s.path, Start: from, End: last, Text: s.text[end(r.Word):last] + pipe}}
}

// needsOnlyFlag reports whether a change of owners is safe once it leaves a link at the end of each path alone.
func (p *Planner) needsOnlyFlag(r startup.Run, f judge.Flaw) bool {
	if f.Change == nil || f.Call == nil || f.Call.Name != "chown" && f.Call.Name != "chgrp" || f.Call.Has("H L h R") {
		return false
	}
	return !slices.ContainsFunc(r.Changes, func(c shell.Change) bool {
		followed := strings.HasSuffix(c.Path.Text, "/") || path.Base(c.Path.Text) == "."
		return sameStep(c.Site, f.Site) && (followed || p.Access.CanReplace(path.Dir(c.Path.Pattern())))
	})
}

// needsLink reports whether the step is meant to follow a link of root's to a file of root's, which a guard would set aside.
func (p *Planner) needsLink(r startup.Run, f judge.Flaw) bool {
	name := f.Target()
	if name.Known() && p.Tree.Resolve(name.Text) != path.Clean(name.Text) && !p.Access.CanChange(p.Tree.Resolve(name.Text)) {
		return true
	}
	return slices.ContainsFunc(r.Writes, func(w shell.Write) bool {
		isLink := w.By != nil && w.By.Copy != nil && w.By.Copy.Links && !w.Text.Chosen() && !sameStep(w.Site, f.Site)
		return isLink && w.Path.Known() && p.Access.CanReplace(w.Path.Text) &&
			rootfs.Within(path.Clean(name.Text), path.Clean(w.Path.Text))
	})
}
