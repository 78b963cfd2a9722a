package kube

import (
	"cmp"
	"strconv"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
)

// setting returns the place of a field that both security contexts have. The container's wins.
func (m *member) setting(key string) place {
	if own := m.get("securityContext", key); !own.node.Is(document.Absent, document.Null) {
		return own
	}
	return m.w.specAt.get("securityContext", key)
}

func (m *member) contexts() (*core.SecurityContext, *core.PodSecurityContext) {
	return cmp.Or(m.SecurityContext, &core.SecurityContext{}), cmp.Or(m.w.spec.SecurityContext, &core.PodSecurityContext{})
}

// mayBeRoot reports whether only the image decides that, or the pod asks for it.
func (m *member) mayBeRoot() bool {
	own, pod := m.contexts()
	if uid := cmp.Or(own.RunAsUser, pod.RunAsUser); uid != nil {
		return *uid == 0
	}
	return !is(cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot), true)
}

func (m *member) convertSecurity() {
	c := m.c
	context := m.get("securityContext")
	own, _ := m.contexts()
	m.convertAccount()
	m.convertProfiles()
	c.Privileged = launch.Set(is(own.Privileged, true), context.get("privileged").at())
	c.ReadOnly = launch.Set(is(own.ReadOnlyRootFilesystem, true), context.get("readOnlyRootFilesystem").at())
	if is(own.AllowPrivilegeEscalation, false) && !c.Privileged.Value {
		c.AddSecurityOption("no-new-privileges", context.get("allowPrivilegeEscalation").at())
	}
	if is(own.ProcMount, core.UnmaskedProcMount) {
		c.AddSecurityOption("systempaths=unconfined", context.get("procMount").at())
	}
	capabilities := cmp.Or(own.Capabilities, &core.Capabilities{})
	for i, name := range capabilities.Add {
		c.CapAdd = append(c.CapAdd, launch.ParseCapabilities(string(name), context.get("capabilities", "add").item(i).at())...)
	}
	for i, name := range capabilities.Drop {
		// containerd puts CAP_ before each name, so one that has it already drops nothing. Nor does it split a list.
		if upper := strings.ToUpper(string(name)); !strings.HasPrefix(upper, "CAP_") && !strings.ContainsAny(upper, ", ") {
			c.CapDrop = append(c.CapDrop, launch.ParseCapabilities(upper, context.get("capabilities", "drop").item(i).at())...)
		}
	}
	if windows := m.setting("windowsOptions"); len(windows.node.Children()) > 0 {
		c.Unknown.Add(windows.at().Near(), "only Linux pods are judged")
	}
	if len(m.VolumeDevices) > 0 {
		c.Unknown.Add(m.get("volumeDevices").at().Near(), "volumeDevices hands over a block device")
	}
}

func (m *member) convertAccount() {
	own, pod := m.contexts()
	id := func(n int64, p place) launch.Setting[string] { return launch.Set(strconv.FormatInt(n, 10), p.at()) }
	if uid := cmp.Or(own.RunAsUser, pod.RunAsUser); uid != nil {
		m.c.User = id(*uid, m.setting("runAsUser"))
	}
	if gid := cmp.Or(own.RunAsGroup, pod.RunAsGroup); gid != nil {
		m.c.Group = id(*gid, m.setting("runAsGroup"))
	}
	context := m.w.specAt.get("securityContext")
	if pod.FSGroup != nil {
		m.c.GroupAdd = append(m.c.GroupAdd, id(*pod.FSGroup, context.get("fsGroup")))
	}
	for i, gid := range pod.SupplementalGroups {
		m.c.GroupAdd = append(m.c.GroupAdd, id(gid, context.get("supplementalGroups").item(i)))
	}
}

const appArmorAnnotation = "container.apparmor.security.beta.kubernetes.io/"

func (m *member) convertProfiles() {
	c := m.c
	for _, name := range []string{"seccomp", "appArmor"} {
		switch profile := m.setting(name + "Profile").get("type"); profile.text() {
		case "RuntimeDefault", "":
		case "Unconfined":
			c.AddSecurityOption(strings.ToLower(name)+"=unconfined", profile.at())
		default:
			c.AddSecurityOption(strings.ToLower(name)+"=localhost", profile.at().Near())
		}
	}
	if m.setting("seccompProfile").get("type").text() == "" {
		c.Doubts.Add(c.At.Location, "without a seccompProfile, a node filters system calls only if its kubelet has seccompDefault")
	}
	if old := m.w.metadata.get("annotations", appArmorAnnotation+m.Name); old.text() != "" && old.text() != "runtime/default" {
		c.AddSecurityOption("apparmor="+old.text(), old.at())
	}
	if label := m.setting("seLinuxOptions").get("type"); label.text() != "" {
		c.AddSecurityOption("label=type:"+label.text(), label.at())
	}
}
