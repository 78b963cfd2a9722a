package host

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

// A place is a kind of file that belongs to the host. Its paths are absolute, or start with "~/".
// To write at or below one of them is to run code on the host.
type place struct {
	what  string
	paths []string
	// secret is set if to read them gives credentials.
	secret bool
}

var places = []place{
	{"SSH keys and settings", strings.Fields(`~/.ssh /etc/ssh`), true},
	{"keys", strings.Fields(`~/.gnupg ~/.password-store ~/.local/share/keyrings ~/Library/Keychains ~/.config/sops
		/etc/ssl/private /etc/shadow /etc/gshadow`), true},
	{"cloud logins", strings.Fields(`~/.aws ~/.azure ~/.config/gcloud ~/.kube ~/.oci ~/.config/doctl ~/.terraform.d
		~/.vault-token /etc/kubernetes /etc/rancher /var/lib/kubelet`), true},
	{"logins to registries and forges", strings.Fields(`~/.docker ~/.config/containers ~/.config/gh ~/.config/glab-cli
		~/.git-credentials ~/.config/git/credentials ~/.netrc ~/.npmrc ~/.pypirc ~/.cargo/credentials.toml`), true},
	{"browser profiles", append(strings.Fields(`~/.mozilla ~/.config/google-chrome ~/.config/chromium`),
		"~/Library/Application Support/Google/Chrome", "~/Library/Application Support/Firefox"), true},
	{"containers", strings.Fields(`/var/lib/docker /var/lib/containerd /var/lib/containers`), true},
	{"start-up files", strings.Fields(`~/.profile ~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bash_aliases
		~/.zshrc ~/.zshenv ~/.zprofile ~/.zlogin ~/.oh-my-zsh ~/.config/fish ~/.config/autostart ~/.config/systemd
		~/.config/environment.d ~/.config/direnv ~/.tmux.conf ~/Library/LaunchAgents`), false},
	{"settings of git and editors", append(strings.Fields(`~/.gitconfig ~/.config/git ~/.vimrc ~/.vim ~/.config/nvim
		~/.emacs.d ~/.vscode ~/.vscode-server ~/.cursor ~/.config/Code`), "~/Library/Application Support/Code"), false},
	{"programs", strings.Fields(`~/bin ~/.local/bin ~/.cargo/bin ~/go/bin ~/.nvm ~/.pyenv ~/.rustup`), false},
	{"system directories", strings.Fields(`/bin /boot /etc /lib /lib64 /sbin /usr/bin /usr/lib /usr/lib64 /usr/libexec
		/usr/sbin /usr/share /usr/local/bin /usr/local/etc /usr/local/lib /usr/local/sbin /var/spool /var/lib/dpkg
		/run/systemd /opt/homebrew /nix /Applications /Library /System`), false},
}

// userSockets act for the user, even through a read-only mount. A directory above one counts too.
var userSockets = []struct {
	what, variable string
	source         *regexp.Regexp
}{
	{"SSH agent", "SSH_AUTH_SOCK", regexp.MustCompile(`^/tmp/ssh-\w+$|/ssh-\w+/agent\.\d+$|` +
		`/com\.apple\.launchd\.\w+(/Listeners)?$|/(ssh-auth|ssh-agent|ssh_auth|\.?1password/agent)[._]sock(et)?$|` +
		`^/run/user/\d+/(keyring|gcr|openssh_agent)(/|$)|^/run/host-services$|^~/\.ssh/agent(/|$)`)},
	{"GPG agent", "GPG_AGENT_INFO", regexp.MustCompile(`/S\.gpg-agent[\w.]*$|^/run/user/\d+/gnupg(/|$)`)},
	{"D-Bus", "", regexp.MustCompile(`^/run/dbus(/|$)|^/run/user/\d+/(bus|systemd)(/|$)|^/run/systemd(/private)?$`)},
	{"display", "", regexp.MustCompile(`/\.X11-unix(/|$)|/wayland-\d+$|^/mnt/wslg(/|$)`)},
	{"terminal multiplexer", "", regexp.MustCompile(`^/tmp/tmux-\d+(/|$)|^/run/screen(/|$)`)},
	{"session sockets", "", regexp.MustCompile(`^(/tmp|/run(/user(/\d+)?)?)$`)},
}

var (
	anyHome = regexp.MustCompile(`^(/root|(/var)?/home/[^/]+|(/host_mnt|/mnt/[a-z]|/[a-z]|[A-Za-z]:)?/Users/[^/]+)(/|$)`)
	// aboveHomes holds every user's home.
	aboveHomes = regexp.MustCompile(`^(/|/home|(/host_mnt|/mnt/[a-z]|[A-Za-z]:)?/Users|/mnt/[a-z]|[A-Za-z]:/?)$`)
	// keyDir is what it seems wherever it lies, since a home can be anywhere.
	keyDir = regexp.MustCompile(`/\.(ssh|gnupg|aws|azure|kube)(/.*)?$`)
	// public matches what lies among keys, and is none.
	public = regexp.MustCompile(`(\.pub|/known_hosts|/ssh_known_hosts|/\.ssh/config|/\.aws/config)$`)
)

// spellings returns the names of the source as the tables have them: with "~" for a home, and
// without the links that macOS and Linux put before /etc, /tmp and /run.
func spellings(m launch.Mount) (names []string) {
	home := launch.HostPath(".", "~")
	for _, name := range []string{m.Source, m.Resolved} {
		if name == "" {
			continue
		}
		name = strings.ReplaceAll(name, `\`, "/")
		for _, own := range []string{home, launch.Resolve(home)} {
			if own == name || rootfs.Within(own, name) && isLivedIn(own) {
				names = append(names, "~")
			} else if own != "/" && rootfs.Within(name, own) {
				names = append(names, "~"+name[len(own):])
			}
		}
		name = strings.TrimPrefix(name, "/private")
		if rootfs.Within(name, "/var/run") {
			name = strings.TrimPrefix(name, "/var")
		}
		if aboveHomes.MatchString(name) {
			names = append(names, "~")
		}
		if dir := keyDir.FindString(name); dir != "" {
			names = append(names, "~"+dir)
		}
		names = append(names, name, path.Clean(anyHome.ReplaceAllString(name, "~/")))
	}
	return names
}

// isLivedIn tells a home from the empty one that a build job sets up inside its checkout.
func isLivedIn(home string) bool {
	return slices.ContainsFunc(slices.Concat(agentPlaces(launch.Mount{}), places), func(p place) bool {
		return slices.ContainsFunc(p.paths, func(name string) bool { return name[0] == '~' && exists(home+name[1:]) })
	})
}

// isAgentLogin reports whether m is the one file that holds a coding agent's credential.
func isAgentLogin(m launch.Mount) bool {
	return slices.ContainsFunc(agent.All(), func(a *agent.Agent) bool {
		return slices.ContainsFunc(a.LoginFiles, func(file string) bool { return strings.HasSuffix(m.Source, "/"+file) })
	})
}

// Place says what of the host's own a bind of c shows, if it shows any.
func Place(c *launch.Container, m launch.Mount) (Mount, bool) {
	names := spellings(m)
	if what, ok := socketIn(c, m, names); ok {
		return Mount{m, what, true}, true
	}
	if slices.Contains(names, "~") {
		return Mount{m, "home", !m.ReadOnly}, true
	}
	for _, p := range slices.Concat(agentPlaces(m), places) {
		if slices.ContainsFunc(names, func(name string) bool { return p.isOpenedBy(name, m.ReadOnly) }) {
			return Mount{m, p.what, !m.ReadOnly}, true
		}
	}
	return Mount{}, false
}

// agentPlaces returns what m could show of each coding agent: its settings, or only its logins.
func agentPlaces(m launch.Mount) (list []place) {
	for _, a := range agent.All() {
		p := place{what: "settings of " + a.Title, secret: true}
		names := a.UserSettings
		if m.ReadOnly {
			names = a.LoginFiles
		}
		for _, name := range names {
			p.paths = append(p.paths, "~/"+name)
		}
		list = append(list, p)
	}
	return list
}

func (p place) isOpenedBy(source string, readOnly bool) bool {
	if readOnly && (!p.secret || public.MatchString(source)) {
		return false
	}
	return slices.ContainsFunc(p.paths, func(name string) bool {
		return rootfs.Within(source, name) || rootfs.Within(name, source)
	})
}

// socketIn goes by the source's name, and by the variables that point at a socket on either side.
func socketIn(c *launch.Container, m launch.Mount, names []string) (what string, ok bool) {
	if m.Source == os.DevNull {
		return "", false
	}
	for _, s := range userSockets {
		outside := os.Getenv(s.variable)
		inside := slices.ContainsFunc(c.Env, func(v launch.Variable) bool {
			return v.Name == s.variable && rootfs.Within(v.Value, m.Target)
		})
		if inside || slices.ContainsFunc(names, s.source.MatchString) ||
			path.IsAbs(outside) && m.Contains(launch.BindOf(outside, "/")) {
			return s.what, true
		}
	}
	return "", false
}

// holdsSocket reports whether name is a socket on this machine, or a directory with one in it.
func holdsSocket(name string) bool {
	info, err := os.Stat(name)
	if err != nil || !info.IsDir() {
		return err == nil && info.Mode().Type() == fs.ModeSocket
	}
	entries, _ := os.ReadDir(name) // What cannot be listed is judged by its name.
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Type() == fs.ModeSocket })
}
