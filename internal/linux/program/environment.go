package program

import (
	"maps"
	"slices"
)

// codeVariables maps each variable through which a caller can make a program run its code to the
// programs that heed it. With none listed, all do.
var codeVariables = map[string][]string{
	"LD_PRELOAD": nil, "LD_LIBRARY_PATH": nil, "LD_AUDIT": nil, "GCONV_PATH": nil,
	"BASH_ENV": {"bash"}, "ZDOTDIR": {"zsh"},
	"PYTHONPATH": {"python"}, "PYTHONHOME": {"python"}, "PYTHONUSERBASE": {"python"},
	"PERL5LIB": {"perl"}, "PERL5OPT": {"perl"}, "PERLLIB": {"perl"},
	"RUBYLIB": {"ruby"}, "RUBYOPT": {"ruby"},
	"NODE_OPTIONS": {"node"}, "NODE_PATH": {"node"}, "JAVA_TOOL_OPTIONS": {"java"},
	"XTABLES_LIBDIR": {"iptables", "ip6tables", "iptables-restore", "iptables-save"},
	"APT_CONFIG":     {"apt", "apt-get"}, "TAR_OPTIONS": {"tar"}, "GIT_SSH_COMMAND": {"git"}, "GIT_EXEC_PATH": {"git"},
	"OPENSSL_CONF": {"openssl", "curl"}, "CURL_HOME": {"curl"}, "WGETRC": {"wget"},
	"HOME": {"curl", "wget", "git", "python", "zsh"},
}

// CodeVariables lists the variables through which a caller can make some program run its code.
func CodeVariables() []string { return slices.Sorted(maps.Keys(codeVariables)) }

// Heeds reports whether a program runs code that a variable names.
func Heeds(name, variable string) bool {
	names, listed := codeVariables[variable]
	return listed && (names == nil || slices.Contains(names, name))
}
