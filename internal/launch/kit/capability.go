package kit

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
)

const namespace = "com.docker.sandbox/"

// inertTypes change nothing in the sandbox that the agent could not change itself.
var inertTypes = strings.Fields(`agent-context@1 agent-context@2 agent-interactive-sessions@1 agent-sessions@1 agent-sessions@2
	agent-skill@1 credential@1 git-identity@1 long-running@1 network-policy@1 network-policy@2 port@1 resources@1 sbx@1`)

// A request is a capability, with the item of the list that stands or falls with it.
type request struct{ capability, item *document.Node }

// requests looks into groups. An optional one may be granted, and so counts.
func requests(list *document.Node) (all []request) {
	for _, item := range list.Children() {
		if item.Get("group") == nil {
			all = append(all, request{item, item})
		}
		for _, member := range item.Get("group", "capabilities").Children() {
			all = append(all, request{member, item})
		}
	}
	return all
}

func (q request) typeName() string { return textOf(q.capability.Get("type")) }

func (r *reader) readCapabilities(list *document.Node) {
	c := r.c
	for _, q := range requests(list) {
		at := r.at(q.item)
		config := q.capability.Get("config")
		switch name, known := strings.CutPrefix(q.typeName(), namespace); {
		case known && slices.Contains(inertTypes, name):
		case known && name == "lifecycle@1":
			r.readLifecycle(config)
		case known && name == "privileged@1":
			c.Privileged = launch.Set(true, at)
		case known && name == "dockerd@1":
			c.Kit.Daemon = launch.Set(true, at)
		case known && name == "volume@1":
			r.readVolume(config, q.item)
		case known && (name == "host-mount@1" || name == "agent-skills@1"):
			target := r.text(config.Get("path"))
			c.Mount(launch.Mount{Type: launch.Volume, Source: "kit" + target, Target: target, Chowned: true, At: at.Near()})
		case known && name == "ssh-agent@1":
			c.Mount(launch.Mount{Type: launch.Bind, Source: "/ssh-agent.sock", Target: "/run/ssh-agent.sock", At: at})
		default:
			c.Unknown.Add(at.Near(), "the capability %s is not known to be harmless", cmp.Or(q.typeName(), "without a type"))
		}
	}
}

// readVolume reads one that starts empty, and is root's.
func (r *reader) readVolume(config, place *document.Node) {
	target := r.text(config.Get("path"))
	if !path.IsAbs(target) {
		r.c.Unknown.Add(r.at(place).Near(), "a volume has no absolute path")
		return
	}
	m := launch.Mount{Type: launch.Volume, Target: target, NoCopy: true, At: r.at(place).Near()}
	mode := r.text(config.Get("mode"))
	isOpen := mode != "" && !strings.HasSuffix(mode, "55") && !strings.HasSuffix(mode, "00")
	m.Chowned = r.text(config.Get("type")) == "tmpfs" || isOpen
	r.c.Mount(m)
}

func (r *reader) readLifecycle(config *document.Node) {
	for _, list := range config.Children() {
		for i, entry := range list.Children() {
			number := ""
			if len(list.Children()) > 1 {
				number = " " + strconv.Itoa(i+1)
			}
			switch list.Key {
			case "install":
				r.readHook("install hook"+number, entry, "0")
			case "startup":
				r.readHook("start-up hook"+number, entry, agentUser)
			case "files", "initFiles":
				r.readFile(entry)
			case "interactive":
			default:
				r.c.Unknown.Add(r.at(list).Near(), "the list %s is not known", list.Key)
			}
		}
	}
}

// readHook also reads an install hook as start-up, since a sandbox that is made anew keeps its files.
func (r *reader) readHook(name string, entry *document.Node, defaultUser string) {
	command := entry.Get("command")
	user := cmp.Or(r.text(entry.Get("user")), defaultUser)
	hook := launch.Hook{Of: "the kit's", Name: name, User: user, At: r.at(cmp.Or(command, entry))}
	if command.Is(document.String) {
		hook.Argv = []string{"sh", "-c", r.text(command)}
	}
	for _, word := range command.Children() {
		hook.Argv = append(hook.Argv, r.text(word))
	}
	if len(hook.Argv) == 0 {
		r.c.Unknown.Add(hook.At.Near(), "a hook has no command")
		return
	}
	r.c.Hooks = append(r.c.Hooks, hook)
}

// readFile reads one that the runtime writes, and gives to the agent.
func (r *reader) readFile(entry *document.Node) {
	target := r.text(entry.Get("path"))
	at := r.at(entry).Near()
	if !path.IsAbs(target) {
		r.c.Unknown.Add(at, "a file has no absolute path")
		return
	}
	content := r.text(entry.Get("content"))
	r.c.Mount(launch.Mount{Type: launch.Copy, Target: target, File: true, Chowned: true, Content: content, At: at})
}
