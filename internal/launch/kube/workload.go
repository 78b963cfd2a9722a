package kube

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/imgharden/imgharden/internal/launch"
)

// A workloadKind is a kind of object that starts pods.
type workloadKind struct {
	// resource is its name in a role.
	resource string
	// template and count are the paths of its pod and of the number of replicas.
	template, count string
	// many is set if several pods may run whatever the object says.
	many bool
}

const sandboxTemplate = "SandboxTemplate"

var workloadKinds = map[string]workloadKind{
	"/Pod":                   {resource: "pods"},
	"/ReplicationController": {resource: "replicationcontrollers", template: "spec.template", count: "spec.replicas"},
	"apps/Deployment":        {resource: "deployments", template: "spec.template", count: "spec.replicas"},
	"apps/ReplicaSet":        {resource: "replicasets", template: "spec.template", count: "spec.replicas"},
	"apps/StatefulSet":       {resource: "statefulsets", template: "spec.template", count: "spec.replicas"},
	"apps/DaemonSet":         {resource: "daemonsets", template: "spec.template", many: true},
	"batch/Job":              {resource: "jobs", template: "spec.template", count: "spec.parallelism"},
	"batch/CronJob": {
		resource: "cronjobs", template: "spec.jobTemplate.spec.template", count: "spec.jobTemplate.spec.parallelism",
	},
	"agents.x-k8s.io/Sandbox": {resource: "sandboxes", template: "spec.podTemplate"},
	"extensions.agents.x-k8s.io/" + sandboxTemplate: {
		resource: "sandboxtemplates", template: "spec.podTemplate", many: true,
	},
}

// A workload is an object that starts pods, with the pod that it starts.
type workload struct {
	header
	workloadKind
	set *set

	metadata, specAt    place
	labels, annotations map[string]string
	spec                core.PodSpec
	members             []*member
	// unknown holds for each container.
	unknown launch.Unknowns
	// ownPolicy is the NetworkPolicy that the workload's controller makes, if it makes one.
	ownPolicy       *policy
	ingress, egress side
	pod             *launch.Pod
	// prefix starts the name of each container, and no other workload has it.
	prefix string
}

// A member is one container of a pod.
type member struct {
	core.Container
	place
	w *workload
	c *launch.Container
	// setup is set for an init container that ends before the others start.
	setup bool
	// uses are the objects that it takes files or variables from, and tokens the accounts that it can act as.
	uses   []use
	tokens []launch.Setting[string]
}

func (s *set) addWorkload(h header, kind workloadKind) (err error) {
	template := h.follow(kind.template)
	w := &workload{header: h, workloadKind: kind, set: s, metadata: template.get("metadata"), specAt: template.get("spec")}
	w.unknown, err = w.specAt.decode(&w.spec)
	if err != nil {
		return err
	}
	if _, err := w.metadata.get("labels").decode(&w.labels); err != nil {
		return err
	}
	if _, err := w.metadata.get("annotations").decode(&w.annotations); err != nil {
		return err
	}
	if err := w.listMembers(); err != nil {
		return err
	}
	if err := w.readOwnPolicy(); err != nil {
		return err
	}
	w.prefix = strings.TrimPrefix(h.namespace+"/"+h.name, "/")
	for n := 2; slices.ContainsFunc(s.workloads, func(other *workload) bool { return other.prefix == w.prefix }); n++ {
		w.prefix = fmt.Sprintf("%s~%d", strings.TrimPrefix(h.namespace+"/"+h.name, "/"), n)
	}
	s.workloads = append(s.workloads, w)
	return nil
}

func (w *workload) listMembers() error {
	add := func(c core.Container, key string, i int) {
		setup := key == "initContainers" && (c.RestartPolicy == nil || *c.RestartPolicy != core.ContainerRestartPolicyAlways)
		w.members = append(w.members, &member{Container: c, place: w.specAt.get(key).item(i), w: w, setup: setup})
	}
	for i, c := range w.spec.Containers {
		add(c, "containers", i)
	}
	for i, c := range w.spec.InitContainers {
		add(c, "initContainers", i)
	}
	for i, c := range w.spec.EphemeralContainers {
		add(core.Container(c.EphemeralContainerCommon), "ephemeralContainers", i)
		w.unknown.Add(w.members[len(w.members)-1].at().Near(), "an ephemeral container may share the processes of another")
	}
	if len(w.spec.Containers) == 0 {
		return launch.ErrorAt(w.specAt.at(), fmt.Errorf("%s has no containers: %w", w.header, ErrIncomplete))
	}
	for _, m := range w.members {
		// A patch leaves the key out. With a blank to fill in, the rest of the pod is still whole.
		if m.get("image").node == nil || templateAction.MatchString(m.Image) {
			return launch.ErrorAt(m.at(), fmt.Errorf("the container %s names no image: %w", m.Name, ErrIncomplete))
		}
	}
	return nil
}

func (w *workload) convert() []*launch.Container {
	security := w.spec.SecurityContext
	w.pod = &launch.Pod{Network: launch.Network{Name: podNetwork, At: w.at().Near()}, Reaches: w.reaches}
	w.pod.StrictGroups = security != nil && is(security.SupplementalGroupsPolicy, core.SupplementalGroupsPolicyStrict)
	w.set.byPod[w.pod] = w
	w.noteUnmodelled()
	network := w.network()
	for _, m := range w.members {
		m.c = &launch.Container{
			Name: w.prefix + "/" + m.Name, Alias: m.Name, At: m.at(), Pod: w.pod, Replicas: w.replicas(),
			Unknown: slices.Clone(w.unknown),
			// The sources of host paths are on a node.
			Engine: launch.Engine{Remote: true, Settled: true},
		}
		m.c.Resolved = func() any {
			pod := w.spec
			pod.Containers = nil
			pod.InitContainers = nil
			pod.EphemeralContainers = nil
			return map[string]any{"pod": pod, "container": m.Container}
		}
		if !m.setup {
			m.c.Labels = w.labels
		}
		if !w.spec.HostNetwork {
			m.c.Networks = []launch.Network{network}
		}
		w.pod.Containers = append(w.pod.Containers, m.c)
	}
	for _, m := range w.members {
		m.convertProcess()
		m.convertSecurity()
		m.convertNamespaces()
		m.convertMounts()
		m.convertAccess()
	}
	for _, m := range w.members {
		m.noteSiblings()
	}
	return w.pod.Containers
}

// is reports whether an optional field is set to a value.
func is[T comparable](field *T, value T) bool { return field != nil && *field == value }

func (w *workload) replicas() launch.Setting[int] {
	const several = 2
	scales := func(h header) bool { return h.get("spec", "scaleTargetRef", "name").text() == w.name }
	overlaps := w.kind == "CronJob" && !slices.Contains([]string{"Forbid", "Replace"}, w.follow("spec.concurrencyPolicy").text())
	if w.many || overlaps || w.count != "" && slices.ContainsFunc(w.set.others, scales) {
		return launch.Set(several, w.at().Near())
	}
	count := w.follow(w.count)
	n, _ := strconv.Atoi(count.text())
	return launch.Set(n, count.at().Near())
}

var (
	knownRuntimeClass = regexp.MustCompile(`^(|runc|crun|gvisor|runsc|kata[\w-]*|nvidia)$`)
	// injects matches the labels and annotations with which a pod asks a webhook to change it.
	injects = regexp.MustCompile(`inject|^dapr\.io/enabled$|^azure\.workload\.identity/use$|^gke-gcsfuse/volumes$`)
)

// noteUnmodelled records the settings of the pod whose effect is not followed.
func (w *workload) noteUnmodelled() {
	if class := w.specAt.get("runtimeClassName"); !knownRuntimeClass.MatchString(class.text()) {
		w.unknown.Add(class.at().Near(), "runtimeClassName names a runtime that is not known")
	}
	if len(w.spec.ResourceClaims) > 0 {
		w.unknown.Add(w.specAt.get("resourceClaims").at().Near(), "resourceClaims lets a driver add devices and mounts")
	}
	if w.spec.OS != nil && w.spec.OS.Name != core.Linux {
		w.unknown.Add(w.specAt.get("os").at().Near(), "only Linux pods are judged")
	}
	for _, key := range []string{"labels", "annotations"} {
		for _, entry := range w.metadata.get(key).node.Children() {
			if injects.MatchString(entry.Key) && entry.Text != "false" && entry.Text != "disabled" {
				w.unknown.Add(w.metadata.to(entry).at().Near(), "%s asks a webhook to change the pod", entry.Key)
			}
		}
	}
	var runtime launch.Container
	for _, name := range slices.Sorted(maps.Keys(w.annotations)) {
		at := w.metadata.get("annotations", name).at().Near()
		runtime.SetUnmodelled("annotation", "an annotation", launch.Set(name, at))
	}
	w.unknown = append(w.unknown, runtime.Unknown...)
	for _, key := range []string{"envVarsInjectionPolicy", "volumeClaimTemplatesPolicy"} {
		if p := w.get("spec", key); p.text() != "" && p.text() != "Disallowed" {
			w.unknown.Add(p.at().Near(), "%s lets a SandboxClaim change the pod", key)
		}
	}
}

func (m *member) convertNamespaces() {
	w := m.w
	if i := slices.IndexFunc(w.members, func(other *member) bool { return other != m && !other.setup }); i >= 0 &&
		is(w.spec.ShareProcessNamespace, true) {
		m.c.SetNamespace("pid", "container:"+w.members[i].c.Name, w.specAt.get("shareProcessNamespace").at())
	}
	if w.spec.HostPID {
		m.c.SetNamespace("pid", "host", w.specAt.get("hostPID").at())
	}
	if w.spec.HostIPC {
		m.c.SetNamespace("ipc", "host", w.specAt.get("hostIPC").at())
	}
	if w.spec.HostNetwork {
		m.c.SetNamespace("network", "host", w.specAt.get("hostNetwork").at())
	}
	for i, port := range m.Ports {
		if port.HostPort != 0 {
			m.c.Publish(port.HostIP, m.get("ports").item(i).at())
		}
	}
}

// noteSiblings records the containers of the pod through which this one might get more than it has.
// What their programs do with a request or a file is not followed.
func (m *member) noteSiblings() {
	for _, other := range m.w.members {
		if other == m || m.setup {
			continue
		}
		if other.c.Privileged.Value {
			m.c.Unknown.Add(other.c.Privileged.At.Near(), "the container %s of the same pod is privileged", other.Name)
		}
		if i := slices.IndexFunc(other.c.Grants, m.lacks); i >= 0 && !other.setup {
			m.c.Unknown.Add(other.at().Near(), "the container %s shares the agent's loopback, and may pass on that %s",
				other.Name, other.c.Grants[i].What)
		}
		for _, mine := range m.c.Mounts {
			shares := func(theirs launch.Mount) bool { return mine.Contains(theirs) || theirs.Contains(mine) }
			if !mine.ReadOnly && slices.ContainsFunc(other.c.Mounts, shares) && other.outranks(m) {
				m.c.Unknown.Add(mine.At.Near(), "the container %s has more rights, and may run what is written in %s",
					other.Name, path.Clean(mine.Target))
			}
		}
	}
}

// lacks reports whether the container has no right of its own that is as strong as a grant.
func (m *member) lacks(g launch.Grant) bool {
	isAsStrong := func(own launch.Grant) bool { return own.Power >= g.Power }
	return g.Power > launch.Unbound && !slices.ContainsFunc(m.c.Grants, isAsStrong)
}

// onlyPrepares reports whether m is an init container, and the volume serves only other, which can write
// all that it sees of it. The rest of such a volume is of no use to anyone.
func (m *member) onlyPrepares(volume launch.Mount, other *member) bool {
	if !m.setup || volume.Type != launch.Volume || volume.Supplied == nil {
		return false
	}
	for _, sibling := range m.w.members {
		reliesOnIt := func(theirs launch.Mount) bool {
			return (volume.Contains(theirs) || theirs.Contains(volume)) && (sibling != other || theirs.ReadOnly)
		}
		if sibling != m && slices.ContainsFunc(sibling.c.Mounts, reliesOnIt) {
			return false
		}
	}
	namesIt := func(v core.Volume) bool {
		return v.PersistentVolumeClaim != nil && m.w.claimSource(v.PersistentVolumeClaim.ClaimName) == volume.Source
	}
	return volume.Supplied.PerPod || !slices.ContainsFunc(m.w.set.workloads, func(w *workload) bool {
		return slices.ContainsFunc(w.spec.Volumes, namesIt) != (w == m.w)
	})
}

// outranks reports whether m may be root, or can write or ask for something that other cannot.
func (m *member) outranks(other *member) bool {
	writesMore := func(mine launch.Mount) bool {
		if m.onlyPrepares(mine, other) {
			return false
		}
		writable := func(theirs launch.Mount) bool { return !theirs.ReadOnly && theirs.Contains(mine) }
		onlyReads := slices.ContainsFunc(other.c.Mounts, mine.Contains) && !slices.ContainsFunc(other.c.Mounts, writable)
		return !mine.ReadOnly && onlyReads ||
			mine.Type == launch.Bind && !slices.ContainsFunc(other.c.Mounts, mine.Contains)
	}
	return m.mayBeRoot() || len(m.c.Grants) > len(other.c.Grants) || slices.ContainsFunc(m.c.Mounts, writesMore)
}
