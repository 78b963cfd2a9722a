package sudoers

import (
	"slices"
	"strings"
)

type settingType int

const (
	aFlag settingType = iota + 1
	aText
	// anOptionalText can be turned off with a !.
	anOptionalText
	aList
)

// Settings that decide how lists match.
var matchingSettings = map[string]settingType{
	"case_insensitive_user": aFlag, "case_insensitive_group": aFlag, "match_group_by_gid": aFlag,
	"always_query_group_plugin": aFlag, "group_plugin": aText, "runas_default": aText,
}

// Settings that decide what a grant is worth. All others are ignored.
var grantSettings = map[string]settingType{
	"authenticate": aFlag, "exempt_group": anOptionalText, "rootpw": aFlag, "runaspw": aFlag, "targetpw": aFlag,
	"pam_service": aText, "pam_login_service": aText, "pam_askpass_service": aText,
	"setenv": aFlag, "env_reset": aFlag, "env_keep": aList, "env_check": aList, "env_delete": aList,
	"env_file": anOptionalText, "restricted_env_file": anOptionalText, "secure_path": anOptionalText,
	"noexec": aFlag, "runcwd": anOptionalText, "runchroot": anOptionalText,
}

// among reports whether the setting is one of some, in a form that sudo accepts.
func (s *setting) among(types map[string]settingType) bool {
	switch t := types[s.name]; s.operator {
	case "":
		return t == aFlag
	case "!":
		return t != 0 && t != aText
	case "=":
		switch s.name {
		case "env_file", "restricted_env_file":
			return t != 0 && strings.HasPrefix(s.value, "/")
		case "runcwd", "runchroot":
			return t != 0 && validOption(cwdOption, s.value)
		}
		return t != 0 && t != aFlag
	default:
		return t == aList
	}
}

func (s *setting) on() bool { return s.operator != "!" }

// settings are those that apply to a call, in order.
type settings []*setting

// last returns the setting of that name that wins, or nil.
func (list settings) last(name string) *setting {
	for _, s := range slices.Backward(list) {
		if s.name == name {
			return s
		}
	}
	return nil
}

func (list settings) flag(name string, standard bool) bool {
	if s := list.last(name); s != nil {
		return s.on()
	}
	return standard
}

func (list settings) text(name, standard string) string {
	if s := list.last(name); s != nil {
		return s.value
	}
	return standard
}

// configure applies the settings that change matching, and returns the Defaults that may apply to the
// caller on this host. Those for a target or a command still have to be matched.
func (m *matcher) configure() []*entry {
	var (
		entries []*entry
		early   settings
	)
	// sudo applies a few settings ahead of all others, wherever they stand.
	for _, e := range m.set.entries {
		for _, s := range e.settings {
			if s.among(matchingSettings) && !e.perCall() && m.applies(e) {
				early = append(early, s)
			}
		}
	}
	m.runAsDefault = early.text("runas_default", m.runAsDefault)
	m.groupsByID = early.flag("match_group_by_gid", false)
	m.askPlugin = early.last("group_plugin") != nil && early.flag("always_query_group_plugin", false)

	for _, e := range m.set.entries {
		relevant := slices.ContainsFunc(e.settings, func(s *setting) bool { return s.among(grantSettings) || s.among(matchingSettings) })
		if m.spend(1+len(e.settings)) && relevant && m.applies(e) {
			entries = append(entries, e.entry)
			if own := settings(e.settings).only(matchingSettings); !e.perCall() {
				m.foldUsers = own.flag("case_insensitive_user", m.foldUsers)
				m.foldGroups = own.flag("case_insensitive_group", m.foldGroups)
			}
		}
	}
	return entries
}

func (list settings) only(types map[string]settingType) settings {
	return slices.DeleteFunc(slices.Clone(list), func(s *setting) bool { return !s.among(types) })
}

func (set *ruleset) hasFastGlob() bool {
	return slices.ContainsFunc(set.entries, func(e placed) bool { return settings(e.settings).flag("fast_glob", false) })
}

// perCall reports whether Defaults are bound to a target or a command.
func (e *entry) perCall() bool { return e.scope == ">" || e.scope == "!" }

func (m *matcher) applies(e placed) bool {
	switch {
	case e.scope == ":" && !m.matchesCaller(e.binding), e.scope == "@" && !m.matchesHost(e.binding):
		return false
	case e.host != "" && !m.inHostFile(e):
		return false
	}
	if e.scope != "" && m.rustMayDrop(e.entry) {
		return false
	}
	// sudo-rs knows only some settings, and drops a whole line for one that it does not know.
	return !m.dialect.rust || !slices.ContainsFunc(e.settings, func(s *setting) bool { return !slices.Contains(rustSettings, s.name) }) || !m.isRust()
}
