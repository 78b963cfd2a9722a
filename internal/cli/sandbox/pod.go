package sandbox

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/secret"
)

// A pod spells one container of the model, with the one that sets it up, as Kubernetes does.
type pod struct {
	core.PodTemplateSpec
	// needs are the ConfigMaps and claims that it mounts.
	needs []runtime.Object

	// name is that of its main container, and dirs are the member's by their paths in the model.
	name string
	dirs map[string]Dir
}

var (
	agentResources = core.ResourceRequirements{
		Requests: resources("100m", "256Mi", "256Mi"), Limits: resources("2", "4Gi", "10Gi"),
	}
	proxyResources = core.ResourceRequirements{
		Requests: resources("10m", "32Mi", "16Mi"), Limits: resources("500m", "256Mi", "256Mi"),
	}
	claimSize = resource.MustParse("10Gi")
)

func resources(cpu, memory, disk string) core.ResourceList {
	return core.ResourceList{
		core.ResourceCPU: resource.MustParse(cpu), core.ResourceMemory: resource.MustParse(memory),
		core.ResourceEphemeralStorage: resource.MustParse(disk),
	}
}

// podOf returns the pod of a member's agent or proxy. Setup may be nil.
func (s *Sandbox) podOf(m member, c, setup *launch.Container) (*pod, error) {
	p := &pod{name: c.Name, dirs: map[string]Dir{}}
	for _, dir := range m.dirs() {
		p.dirs[s.PathOf(dir)] = dir
	}
	uid := int64(m.UID)
	gid := int64(m.GID)
	if !c.Agent {
		uid = proxyID
		gid = proxyID
	}
	p.Labels = map[string]string{nameLabel: c.Name}
	maps.Copy(p.Labels, c.Labels)
	p.Spec = core.PodSpec{
		AutomountServiceAccountToken: new(false),
		// With no DNS, these variables are the only way to the address of the proxy.
		EnableServiceLinks: new(c.Agent && m.proxy != nil),
		SecurityContext: &core.PodSecurityContext{
			// Without a group, a uid that the image does not know would run in root's.
			RunAsUser: &uid, RunAsGroup: &gid, RunAsNonRoot: new(true),
			SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault},
		},
	}
	if s.RuntimeClass != "" {
		p.Spec.RuntimeClassName = &s.RuntimeClass
	}
	if system, rest, ok := strings.Cut(c.Platform, "/"); ok {
		architecture, _, _ := strings.Cut(rest, "/")
		p.Spec.NodeSelector = map[string]string{core.LabelOSStable: system, core.LabelArchStable: architecture}
	}
	if len(c.DNS) > 0 {
		p.Spec.DNSPolicy = core.DNSNone
		p.Spec.DNSConfig = &core.PodDNSConfig{Nameservers: c.DNS}
	}
	main := p.container(c)
	for _, mount := range c.Mounts {
		mounted, err := p.mount(mount)
		if err != nil {
			return nil, err
		}
		main.VolumeMounts = append(main.VolumeMounts, mounted)
	}
	p.Spec.Containers = []core.Container{main}
	if setup != nil {
		first := p.container(setup)
		for _, mount := range setup.Mounts {
			first.VolumeMounts = append(first.VolumeMounts, core.VolumeMount{Name: mount.Source, MountPath: mount.Target})
		}
		p.Spec.InitContainers = []core.Container{first}
	}
	return p, nil
}

// literal keeps the kubelet from taking $(NAME) for a variable.
func literal(words ...string) (escaped []string) {
	for _, word := range words {
		escaped = append(escaped, strings.ReplaceAll(word, "$", "$$"))
	}
	return escaped
}

func (p *pod) container(c *launch.Container) core.Container {
	k := core.Container{
		Name: c.Name, Image: c.Image.Value, ImagePullPolicy: core.PullIfNotPresent,
		Command: literal(c.Entrypoint.Value...), Args: literal(c.Command.Value...),
		WorkingDir: c.WorkingDir, Stdin: c.Stdin, TTY: c.TTY, Resources: agentResources,
		SecurityContext: &core.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: &c.ReadOnly.Value,
			Capabilities: &core.Capabilities{},
		},
	}
	if strings.HasPrefix(k.Image, "sha256:") { // A node would ask Docker Hub for an image named sha256.
		k.ImagePullPolicy = core.PullNever
	}
	if c.Labels[launch.RoleLabel] == launch.RoleProxy {
		k.Resources = proxyResources
	}
	k.Resources = *k.Resources.DeepCopy()
	for name, most := range map[core.ResourceName]*resource.Quantity{
		core.ResourceMemory: resource.NewQuantity(c.Memory, resource.BinarySI),
		core.ResourceCPU:    resource.NewMilliQuantity(int64(c.CPUs*1000), resource.DecimalSI),
	} {
		if most.IsZero() {
			continue
		}
		k.Resources.Limits[name] = *most
		if most.Cmp(k.Resources.Requests[name]) < 0 {
			k.Resources.Requests[name] = *most
		}
	}
	for _, dropped := range c.CapDrop {
		k.SecurityContext.Capabilities.Drop = append(k.SecurityContext.Capabilities.Drop, core.Capability(dropped.Value))
	}
	for _, v := range c.Env {
		k.Env = append(k.Env, p.variable(v))
	}
	return k
}

func (p *pod) variable(v launch.Variable) core.EnvVar {
	switch proxy := proxyOf(p.name); {
	case v.Inherited:
		return core.EnvVar{Name: v.Name, ValueFrom: &core.EnvVarSource{SecretKeyRef: &core.SecretKeySelector{
			LocalObjectReference: core.LocalObjectReference{Name: objectName(p.name)}, Key: v.Name, Optional: new(true),
		}}}
	case v.Value == proxyURL(proxy):
		return core.EnvVar{Name: v.Name, Value: proxyURL(serviceAddress(proxy))}
	}
	return core.EnvVar{Name: v.Name, Value: literal(v.Value)[0]}
}

// mount adds the volume behind a mount of the main container.
func (p *pod) mount(m launch.Mount) (mounted core.VolumeMount, err error) {
	mounted = core.VolumeMount{Name: volumeAt(m.Target), MountPath: m.Target, ReadOnly: m.ReadOnly}
	var source core.VolumeSource
	switch {
	case m.Type == launch.Bind:
		source.ConfigMap, mounted.SubPath, err = p.configMap(m.Source)
	case m.Type == launch.Tmpfs:
		source.EmptyDir = &core.EmptyDirVolumeSource{Medium: core.StorageMediumMemory}
	case m.Source == "":
		source.EmptyDir = &core.EmptyDirVolumeSource{}
	default:
		source.PersistentVolumeClaim = p.claim(objectName(p.name) + "-" + mounted.Name)
	}
	if startsFilled(m) {
		mounted.SubPath = contentDir
	}
	p.Spec.Volumes = append(p.Spec.Volumes, core.Volume{Name: mounted.Name, VolumeSource: source})
	return mounted, err
}

func (p *pod) claim(name string) *core.PersistentVolumeClaimVolumeSource {
	p.needs = append(p.needs, &core.PersistentVolumeClaim{
		TypeMeta: typeOf("v1", "PersistentVolumeClaim"), ObjectMeta: meta.ObjectMeta{Name: name},
		Spec: core.PersistentVolumeClaimSpec{
			AccessModes: []core.PersistentVolumeAccessMode{core.ReadWriteOnce},
			Resources:   core.VolumeResourceRequirements{Requests: core.ResourceList{core.ResourceStorage: claimSize}},
		},
	})
	// A new disk is root's. Later starts must leave the modes of the agent's files alone.
	security := p.Spec.SecurityContext
	security.FSGroup = security.RunAsGroup
	security.FSGroupChangePolicy = new(core.FSGroupChangeOnRootMismatch)
	return &core.PersistentVolumeClaimVolumeSource{ClaimName: name}
}

var notInKey = regexp.MustCompile(`[^\w.-]+`)

// configMap adds the one that holds a directory of the model, or a file in it, and returns the subPath to mount.
// The top of such a volume has mode 1777 and holds links, for which some agents pass over a policy. Below
// it are root's plain files. An update would empty a subPath, so the ConfigMap is immutable.
func (p *pod) configMap(source string) (volume *core.ConfigMapVolumeSource, subPath string, err error) {
	subPath = contentDir
	if _, isDir := p.dirs[source]; !isDir {
		subPath = path.Join(contentDir, path.Base(source))
		source = path.Dir(source)
	}
	dir := p.dirs[source]
	c := &core.ConfigMap{
		TypeMeta: typeOf("v1", "ConfigMap"), ObjectMeta: meta.ObjectMeta{Name: objectName(p.name) + "-" + path.Base(source)},
		Immutable: new(true), Data: map[string]string{}, BinaryData: map[string][]byte{},
	}
	volume = &core.ConfigMapVolumeSource{LocalObjectReference: core.LocalObjectReference{Name: c.Name}}
	size := 0
	for i, name := range slices.Sorted(maps.Keys(dir.Files)) {
		file := dir.Files[name]
		base := notInKey.ReplaceAllString(path.Base(name), "-")
		key := fmt.Sprintf("%d-%.200s", i+1, base)
		text := string(file.Content)
		switch {
		case secret.Mask(text) != text:
			return nil, "", fault.WithHint(fmt.Errorf("%s holds a secret, which a ConfigMap would show", dir.Target),
				"take it out of the policy, and pass it with --env NAME")
		case strings.ContainsFunc(text, func(r rune) bool { return isUnprintable(r) && !strings.ContainsRune("\t\r\n", r) }):
			c.BinaryData[key] = file.Content
		default:
			c.Data[key] = text
		}
		size += len(text)
		item := core.KeyToPath{Key: key, Path: path.Join(contentDir, name)}
		if file.Executable {
			item.Mode = new(int32(modeOf(file)))
		}
		volume.Items = append(volume.Items, item)
	}
	if size > core.MaxSecretSize {
		return nil, "", fault.WithHint(fmt.Errorf("%s holds more than the 1 MiB that fits in a ConfigMap", dir.Target),
			"keep large programs elsewhere in the image, or give a smaller policy with --policy")
	}
	if len(dir.Files) == 0 {
		subPath = ""
	}
	p.needs = append(p.needs, c)
	return volume, subPath, nil
}
