package program

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
)

// everyProgram lists the variables with which the loader and the C library take code from elsewhere.
const everyProgram = "LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT GCONV_PATH"

// codeVariables lists the further variables that name code, or settings which can run it, by the programs that heed them.
var codeVariables = map[string]string{
	"python":      "PYTHONPATH PYTHONHOME PYTHONUSERBASE PYTHONSTARTUP",
	"perl":        "PERL5LIB PERL5OPT PERLLIB",
	"ruby":        "RUBYLIB RUBYOPT GEM_HOME GEM_PATH",
	"node":        "NODE_OPTIONS NODE_PATH",
	"java":        "JAVA_TOOL_OPTIONS CLASSPATH",
	"zsh":         "ZDOTDIR",
	"apt apt-get": "APT_CONFIG",
	"tar":         "TAR_OPTIONS",
	"awk":         "AWKPATH AWKLIBPATH",
	"wget":        "WGETRC",
	"curl":        "CURL_HOME XDG_CONFIG_HOME OPENSSL_CONF OPENSSL_MODULES",
	"docker":      "DOCKER_CONFIG",
	"git": `GIT_ASKPASS GIT_CONFIG_GLOBAL GIT_CONFIG_PARAMETERS GIT_CONFIG_SYSTEM GIT_CONFIG_VALUE_0 GIT_DIR GIT_EXEC_PATH
		GIT_SSH GIT_SSH_COMMAND GIT_TEMPLATE_DIR GIT_WORK_TREE XDG_CONFIG_HOME`,
	"openssl nginx sshd ssh-keygen":                                       "OPENSSL_CONF OPENSSL_MODULES",
	"iptables ip6tables iptables-restore ip6tables-restore iptables-save": "XTABLES_LIBDIR",
}

var heeded = func() map[string][]string {
	byProgram := map[string][]string{}
	for _, names := range slices.Sorted(maps.Keys(codeVariables)) {
		for name := range strings.FieldsSeq(names) {
			byProgram[name] = append(byProgram[name], strings.Fields(codeVariables[names])...)
		}
	}
	return byProgram
}()

// Heeds lists the variables through which whoever sets them can make a program run their code.
func Heeds(name string) []string { return append(strings.Fields(everyProgram), heeded[name]...) }

// CodeVariables lists all variables that some program or shell takes code from, but for PATH and HOME.
var CodeVariables = sync.OnceValue(func() []string {
	all := strings.Fields(everyProgram + " BASH_ENV ENV " + strings.Join(slices.Collect(maps.Values(codeVariables)), " "))
	return slices.Compact(slices.Sorted(slices.Values(all)))
})

// PathsIn returns the paths in the value of such a variable. In a list of directories, an empty one is the current directory.
func PathsIn(variable, value string) (paths []string) {
	if !strings.HasSuffix(variable, "PATH") && !strings.HasSuffix(variable, "LIB") {
		words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`: ="'`, r) })
		return slices.DeleteFunc(words, func(word string) bool { return !strings.Contains(word, "/") })
	}
	for dir := range strings.SplitSeq(value, ":") {
		paths = append(paths, cmp.Or(dir, "."))
	}
	return paths
}
