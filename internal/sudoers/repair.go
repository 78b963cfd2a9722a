package sudoers

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// Remove returns the edits that take the command out of its line, and leave what the rest of the
// line means. Negated commands stay, so a line goes only when nothing is left on it.
func (r Rule) Remove() []edit.Edit {
	var plan Plan
	plan.RemoveRule(r)
	return plan.Edits()
}

// Remove is like [Rule.Remove], but also takes out the earlier rules that would show in its place
// and be no better.
func (g Grant) Remove() []edit.Edit {
	var plan Plan
	plan.Remove(g)
	return plan.Edits()
}

// DropSetenv returns the edits that keep the command, but let the caller set no variable for it.
func (g Grant) DropSetenv() []edit.Edit {
	var plan Plan
	plan.DropSetenv(g)
	return plan.Edits()
}

// RequirePassword returns the edits that undo the Defaults that waive the password, for every rule
// that they apply to. There are none for a NOPASSWD tag.
func (g Grant) RequirePassword() []edit.Edit {
	switch g.Waiver {
	case ByAuthenticate:
		return []edit.Edit{g.Env.settings.last("authenticate").replace("authenticate")}
	case ByExemptGroup:
		return []edit.Edit{g.Env.settings.last("exempt_group").replace("!exempt_group")}
	default:
		return nil
	}
}

// A Plan makes several repairs at once. The zero value is empty.
//
// What a repair leaves of a line depends on the other repairs of that line. So each edit spans its
// whole line, and of two that were planned apart, one waits for the next check.
type Plan struct {
	entries  []*entry
	changes  map[*spec]*change
	defaults []edit.Edit
}

type change struct {
	set      *ruleset
	removed  map[*command]bool
	noSetenv bool
}

// RemoveRule adds what [Rule.Remove] does.
func (p *Plan) RemoveRule(r Rule) { p.change(r.ref).removed[r.ref.command] = true }

// Remove adds what [Grant.Remove] does.
func (p *Plan) Remove(g Grant) {
	for _, ref := range append([]reference{g.ref}, g.hidden...) {
		p.change(ref).removed[ref.command] = true
	}
}

// DropSetenv adds what [Grant.DropSetenv] does.
func (p *Plan) DropSetenv(g Grant) {
	if g.ref.spec.setenv() == "SETENV" {
		p.change(g.ref).noSetenv = true
	}
	if s := g.Env.settings.last("setenv"); g.Env.Setenv && s != nil && s.on() {
		p.defaults = append(p.defaults, s.replace("!setenv"))
	}
}

func (p *Plan) change(ref reference) *change {
	if p.changes == nil {
		p.changes = map[*spec]*change{}
	}
	if p.changes[ref.spec] == nil {
		p.changes[ref.spec] = &change{set: ref.set, removed: map[*command]bool{}}
	}
	if !slices.Contains(p.entries, ref.spec.entry) {
		p.entries = append(p.entries, ref.spec.entry)
	}
	return p.changes[ref.spec]
}

// Edits returns the edits of the plan.
func (p *Plan) Edits() []edit.Edit {
	edits := slices.Clone(p.defaults)
	for _, e := range p.entries {
		edits = append(edits, e.replace(p.rewrite(e)))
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

func (p *Plan) rewrite(e *entry) string {
	var (
		d     = &draft{entry: e}
		items []span
		kept  []bool
	)
	for _, priv := range e.privileges {
		items, kept = append(items, priv.span), append(kept, p.rewritePrivilege(d, priv))
	}
	if !d.drop(items, kept) {
		return ""
	}
	text := string(edit.Apply([]byte(e.source.text(e.span)), d.splices))
	// sudo takes a carriage return after ALL or an alias, but not after the path that may now come last.
	if start, ok := strings.CutSuffix(text, "\r\n"); ok {
		return start + "\n"
	}
	return text
}

func (p *Plan) rewritePrivilege(d *draft, priv *privilege) (left bool) {
	var (
		items []span
		kept  []bool
		// current is what the specs that are kept so far pass on.
		current = map[attributeKind]string{}
	)
	for _, s := range priv.specs {
		c := p.changes[s]
		if c == nil {
			c = &change{}
		}
		commands := d.source.text(span{s.commandStart, s.end})
		if len(c.removed) > 0 {
			commands = c.remainder(s)
		}
		if items, kept = append(items, s.span), append(kept, commands != ""); commands != "" {
			d.put(span{s.start, s.end}, d.prefix(s, c.noSetenv, current)+commands)
		}
	}
	return d.drop(items, kept)
}

// remainder spells out what is left of a spec's alias. The alias itself may have other uses, so it stays.
func (c *change) remainder(s *spec) string {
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
			ownTags, written, wanted.value = strings.TrimLeft(setenvTags.ReplaceAllString(ownTags, ""), " \t"), false, "NOSETENV"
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
