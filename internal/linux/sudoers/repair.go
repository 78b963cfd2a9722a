package sudoers

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// Remove returns the edits that take the command out of its line, and leave what the rest of the
// line means. Negated commands stay, so a line goes only when nothing is left on it.
func (r Rule) Remove() []edit.Edit { return removal("", r.ref) }

// Remove is like [Rule.Remove], but also takes out the earlier rules that would show in its place
// and be no better. A line that lists the caller among other users stays as it is for those.
func (g Grant) Remove() []edit.Edit {
	return removal(g.caller, append([]reference{g.ref}, g.hidden...)...)
}

// DropSetenv returns the edits that keep the command, but let the caller set no variable for it.
func (g Grant) DropSetenv() []edit.Edit {
	var edits []edit.Edit
	if s := g.Env.settings.last("setenv"); g.Env.Setenv && s != nil && s.on() {
		edits = append(edits, s.replace("!setenv"))
	}
	if g.ref.spec.setenv() == "SETENV" {
		edits = append(edits, plan{g.ref.spec: {noSetenv: true}}.rewrite(g.ref.spec.entry))
	}
	return edits
}

// A plan holds the changes of one repair.
//
// What a repair leaves of a line depends on the other repairs of that line. So each edit spans its
// whole line, and of two that were planned apart, one waits for the next check.
type plan map[*spec]change

type change struct {
	set      *ruleset
	removed  map[*command]bool
	noSetenv bool
}

func removal(caller string, refs ...reference) []edit.Edit {
	p := plan{}
	for _, ref := range refs {
		if p[ref.spec].removed == nil {
			p[ref.spec] = change{set: ref.set, removed: map[*command]bool{}}
		}
		p[ref.spec].removed[ref.command] = true
	}
	var edits []edit.Edit
	done := map[*entry]bool{}
	for _, ref := range refs {
		if e := ref.spec.entry; !done[e] {
			edits = append(edits, p.rewriteFor(caller, e))
			done[e] = true
		}
	}
	return edits
}

// A draft gathers the changes to one entry.
type draft struct {
	*entry
	splices []edit.Splice
}

func (d *draft) put(at span, text string) {
	d.splices = append(d.splices, edit.Splice{Start: at.start - d.start, End: at.end - d.start, Text: text})
}

// drop deletes the items of a list that are not kept, with their separators. It reports whether any is left.
func (d *draft) drop(items []span, kept []bool) bool {
	last := len(kept) - 1
	for last >= 0 && !kept[last] {
		last--
	}
	if last < 0 {
		return false
	}
	for i := range last {
		if !kept[i] {
			d.put(span{items[i].start, items[i+1].start}, "")
		}
	}
	d.put(span{items[last].end, items[len(items)-1].end}, "")
	return true
}

// rewriteFor gives the caller a line of its own for what is left, if the entry lists it beside others.
func (p plan) rewriteFor(caller string, e *entry) edit.Edit {
	var (
		users []span
		stays []bool
	)
	for _, user := range e.users {
		if user.negated { // Then the order of the list decides.
			return p.rewrite(e)
		}
		users = append(users, user.at)
		stays = append(stays, user.kind != word || user.name != caller)
	}
	others := &draft{entry: e}
	own := &draft{entry: e}
	i := slices.Index(stays, false)
	if i < 0 || !others.drop(users, stays) {
		return p.rewrite(e)
	}
	own.put(span{users[0].start, users[len(users)-1].end}, e.source.text(users[i]))
	text := others.text()
	rest := p.rest(own)
	if rest != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return e.replace(text + rest)
}

func (p plan) rewrite(e *entry) edit.Edit { return e.replace(p.rest(&draft{entry: e})) }

func (d *draft) text() string { return string(edit.Apply([]byte(d.source.text(d.span)), d.splices)) }

// rest returns what the plan leaves of an entry.
func (p plan) rest(d *draft) string {
	var (
		items []span
		kept  []bool
	)
	for _, priv := range d.privileges {
		items = append(items, priv.span)
		kept = append(kept, p.rewritePrivilege(d, priv))
	}
	if !d.drop(items, kept) {
		return ""
	}
	// sudo takes a carriage return after ALL or an alias, but not after the path that may now come last.
	return finalReturn.ReplaceAllString(d.text(), "$1")
}

// finalReturn also matches where the file ends, and before a NUL, which ends a line for sudo.
var finalReturn = regexp.MustCompile(`\r((?:\x00.*)?\n?)$`)

func (p plan) rewritePrivilege(d *draft, priv *privilege) (left bool) {
	var (
		items []span
		kept  []bool
		// current is what the specs that are kept so far pass on.
		current = map[attributeKind]string{}
	)
	for _, s := range priv.specs {
		c := p[s]
		commands := d.source.text(span{s.commandStart, s.end})
		if len(c.removed) > 0 {
			commands = c.remainder(s)
		}
		items = append(items, s.span)
		kept = append(kept, commands != "")
		if commands != "" {
			d.put(span{s.start, s.end}, d.prefix(s, c.noSetenv, current)+commands)
		}
	}
	return d.drop(items, kept)
}

// remainder spells out what is left of a spec's alias. The alias itself may have other uses, so it stays.
func (c change) remainder(s *spec) string {
	var commands []string
	for _, l := range c.set.expand(s) {
		switch {
		case l.negated:
			commands = append(commands, l.digestText+"!"+l.text)
		case !c.removed[l.command]:
			commands = append(commands, l.digestText+l.text)
		}
	}
	return strings.Join(commands, ", ")
}

// prefix returns what stands before a spec's command, with all that it no longer inherits written out.
func (d *draft) prefix(s *spec, noSetenv bool, current map[attributeKind]string) string {
	var runAs, options, tags string
	ownTags := d.source.text(span{s.tagsStart, s.commandStart})
	for kind := runAsList; kind <= followTag; kind++ {
		wanted := s.inherited[kind]
		_, written := s.own[kind]
		if kind == setenvTag && noSetenv {
			ownTags = strings.TrimLeft(setenvTags.ReplaceAllString(ownTags, ""), " \t")
			written = false
			wanted.value = "NOSETENV"
			if s.command.kind == all {
				current[kind] = "SETENV"
			} else if current[kind] == "" {
				continue
			}
		}
		switch {
		case written, wanted.value == "", wanted.value == current[kind]:
		case kind == runAsList:
			runAs = wanted.value + " "
		case kind < passwordTag:
			options += d.source.text(wanted.span) + " "
		default:
			tags += wanted.value + ": "
		}
		if wanted.value != "" {
			current[kind] = wanted.value
		}
	}
	return runAs + d.source.text(span{s.start, s.optionsStart}) + options + d.source.text(span{s.optionsStart, s.tagsStart}) + tags + ownTags
}

var setenvTags = regexp.MustCompile(`[ \t]*\b(?:NO)?SETENV[ \t]*:`)
