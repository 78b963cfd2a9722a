package sandbox

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/privilege"
)

// systemDirs hold what root runs or obeys, at the latest in a docker exec.
var systemDirs = strings.Fields(`/bin /boot /dev /etc /lib /lib64 /proc /root /sbin /sys /usr/bin /usr/lib /usr/libexec
	/usr/sbin /usr/local/bin /usr/local/sbin /var/spool`)

// prefixVariables name the directories into which toolchains install.
var prefixVariables = strings.Fields(`NPM_CONFIG_PREFIX npm_config_prefix PNPM_HOME BUN_INSTALL NVM_DIR VOLTA_HOME
	PIPX_HOME PIPX_BIN_DIR PYENV_ROOT UV_TOOL_DIR VIRTUAL_ENV CONDA_DIR MAMBA_ROOT_PREFIX GOPATH CARGO_HOME RUSTUP_HOME
	GEM_HOME SDKMAN_DIR`)

// addWritable opens the paths that the user asked for, and offers the toolchains that the image gives the agent.
func (a *Agent) addWritable(s *inspect.Subject, o Options) error {
	for _, name := range slices.Sorted(slices.Values(o.Writable)) {
		dir := s.Tree.Resolve(name)
		if a.isWritable(dir, o) {
			continue
		}
		if err := a.mayOpen(s, dir); err != nil {
			return fmt.Errorf("--writable %s: %w", name, err)
		}
		if s.Tree.Stat(dir) == nil {
			a.ScratchDirs = append(a.ScratchDirs, dir)
		} else {
			a.WritableDirs = append(a.WritableDirs, dir)
		}
	}
	var offers []string
	for _, variable := range prefixVariables {
		name := s.Process.Getenv(variable)
		dir := s.Tree.Resolve(name)
		if path.IsAbs(name) && s.Tree.Stat(dir) != nil && !a.isWritable(dir, o) && a.mayOpen(s, dir) == nil {
			offers = append(offers, shellLine("--writable", dir))
		}
	}
	if len(offers) > 0 {
		slices.Sort(offers)
		a.warn("the read-only root keeps the agent from installing tools where the image lets it; to allow that, add %s",
			strings.Join(slices.Compact(offers), " "))
	}
	return nil
}

// isWritable reports whether dir lies in a place that the sandbox has opened already.
func (a *Agent) isWritable(dir string, o Options) bool {
	open := slices.Concat([]string{"/tmp", a.home()}, a.WritableDirs, a.ScratchDirs, a.StartUpDirs)
	if len(o.Workspaces) > 0 {
		open = append(open, WorkspaceTarget)
	}
	return slices.ContainsFunc(open, func(parent string) bool { return rootfs.Within(dir, parent) })
}

// mayOpen says why dir must stay read-only, or why a writable copy of it would be of no use.
// What a policy relies on outside its own directory is left to verifyPolicy.
func (a *Agent) mayOpen(s *inspect.Subject, dir string) error {
	const instead = "install into the home, or give the account a directory of its own in the image, " +
		"as with ENV NPM_CONFIG_PREFIX=/opt/npm"
	refuse := func(format string, args ...any) error { return fault.WithHint(fmt.Errorf(format, args...), instead) }
	overlaps := func(name string) bool {
		name = s.Tree.Resolve(name)
		return rootfs.Within(name, dir) || rootfs.Within(dir, name)
	}
	for _, coder := range agent.All() {
		if overlaps(coder.Dir) {
			return refuse("it would open the policy of %s", coder.Title)
		}
	}
	if i := slices.IndexFunc(systemDirs, overlaps); i >= 0 {
		return refuse("it would open %s, from which root runs programs or takes settings", systemDirs[i])
	}
	for _, kind := range []privilege.Kind{privilege.RootRunsWritable, privilege.WritableSystemFile} {
		for _, w := range s.Privilege.Weaknesses(kind) {
			if w.At.Path != "" && overlaps(w.At.Path) {
				return fault.WithHint(fmt.Errorf("root relies on it: %s", w.Message), "close that with imgharden fix")
			}
		}
	}
	switch f := s.Tree.Stat(dir); {
	case strings.ContainsFunc(dir, isUnprintable) || strings.Contains(dir, ":"):
		return refuse("its path cannot be given to an engine")
	case f == nil && a.StartsAsRoot:
		return refuse("it is not in the image, and the entrypoint may run what appears there as root")
	case f != nil && (!f.IsDir() || !s.Tree.Can(s.Credentials(), rootfs.Write, dir)):
		return refuse("it is no directory that %s can write in the image", s.Agent.DisplayName())
	}
	return nil
}
