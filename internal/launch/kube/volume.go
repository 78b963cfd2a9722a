package kube

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

func (m *member) convertMounts() {
	for i, vm := range m.VolumeMounts {
		p := m.get("volumeMounts").item(i)
		mount := m.volume(vm.Name, p)
		mount.Target = vm.MountPath
		mount.ReadOnly = mount.ReadOnly || vm.ReadOnly
		mount.At = p.at()
		// With fsGroup or without, a volume may belong to anyone.
		mount.Chowned = mount.Type == launch.Volume
		if mount.Source != "" {
			mount.Source = path.Join(mount.Source, vm.SubPath)
		}
		if mount.Type == launch.Projected && vm.SubPath != "" {
			mount.Supplied = below(mount.Supplied, path.Clean(vm.SubPath))
		}
		if vm.SubPathExpr != "" && mount.Type != launch.Volume {
			m.c.Unknown.Add(p.at().Near(), "subPathExpr chooses what is mounted at %s when the pod starts", vm.MountPath)
		}
		if mount.Type == launch.Bind && !isHarmlessOnNode(mount) && !mount.HoldsEngineSocket() && !mount.ShowsKernel() {
			m.c.Unknown.Add(p.at().Near(), "%s shows the node's %s, which is not known to be harmless", vm.MountPath, mount.Source)
		}
		// The API server takes this only from a privileged container, so no repair may remove that alone.
		if is(vm.MountPropagation, core.MountPropagationBidirectional) {
			m.c.Privileged.At = m.c.Privileged.At.Near()
		}
		m.c.Mount(mount)
	}
	// The kubelet mounts a file there that anyone can write, even under a read-only root.
	if name := m.TerminationMessagePath; name != "" && !rootfs.Within(path.Clean(name), "/dev") {
		m.c.Mount(launch.Mount{
			Type: launch.Volume, Target: name, Chowned: true, File: true, At: m.get("terminationMessagePath").at().Near(),
			Supplied: &launch.Supplied{Files: []rootfs.MountedFile{{Name: ".", Mode: 0o666}}},
		})
	}
}

// volume returns the whole of a named volume, for the mount at p.
func (m *member) volume(name string, p place) launch.Mount {
	w := m.w
	own := path.Join("pod", w.prefix, name)
	templates := w.get("spec", "volumeClaimTemplates")
	for _, template := range templates.node.Children() {
		if template.Get("metadata", "name").Equals(name) { // It takes the place of a volume of that name.
			return m.claimTemplate(templates.to(template), name, stored(own, true), p)
		}
	}
	i := slices.IndexFunc(w.spec.Volumes, func(v core.Volume) bool { return v.Name == name })
	if i < 0 {
		m.c.Unknown.Add(p.at().Near(), "the pod has no volume %s", name)
		return stored(own, true)
	}
	switch v := w.spec.Volumes[i].VolumeSource; {
	case v.HostPath != nil:
		return hostPath(v.HostPath.Path)
	case v.EmptyDir != nil, v == core.VolumeSource{}:
		mount := stored(own, true)
		mount.Supplied.Unread = ""
		if i := slices.IndexFunc(w.members, func(other *member) bool { return other != m && other.writes(name) }); i >= 0 {
			mount.Supplied.Unread = "the container " + w.members[i].Name + " fills it"
		}
		return mount
	case v.ConfigMap != nil:
		source := &core.ConfigMapProjection{LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items}
		return m.project(p, v.ConfigMap.DefaultMode, v.ConfigMap.DefaultUser, core.VolumeProjection{ConfigMap: source})
	case v.Secret != nil:
		secret := core.LocalObjectReference{Name: v.Secret.SecretName}
		source := &core.SecretProjection{LocalObjectReference: secret, Items: v.Secret.Items}
		return m.project(p, nil, nil, core.VolumeProjection{Secret: source})
	case v.DownwardAPI != nil:
		return m.project(p, nil, nil, core.VolumeProjection{DownwardAPI: &core.DownwardAPIProjection{}})
	case v.Projected != nil:
		return m.project(p, v.Projected.DefaultMode, v.Projected.DefaultUser, v.Projected.Sources...)
	case v.PersistentVolumeClaim != nil:
		mount := m.claim(v.PersistentVolumeClaim.ClaimName, p)
		mount.ReadOnly = v.PersistentVolumeClaim.ReadOnly
		return mount
	case v.Ephemeral != nil:
		template := w.specAt.get("volumes").item(i).get("ephemeral", "volumeClaimTemplate")
		return m.claimTemplate(template, name, stored(own, true), p)
	case v.NFS != nil:
		return export(v.NFS)
	case v.Image != nil:
		mount := stored("", true)
		mount.Type = launch.Image
		mount.ReadOnly = true
		return mount
	}
	m.c.Unknown.Add(w.specAt.get("volumes").item(i).at().Near(), "the volume %s leaves it to a driver what it holds", name)
	return stored(own, false)
}

func (m *member) writes(volume string) bool {
	return slices.ContainsFunc(m.VolumeMounts, func(vm core.VolumeMount) bool { return vm.Name == volume && !vm.ReadOnly })
}

// stored returns a volume that hides the image's files, where one of Docker's would start with them.
func stored(source string, perPod bool) launch.Mount {
	return launch.Mount{Type: launch.Volume, Source: source, Supplied: &launch.Supplied{
		Files:  []rootfs.MountedFile{{Name: ".", Mode: fs.ModeDir | 0o777}},
		Unread: "only the cluster sees into the volume", PerPod: perPod,
	}}
}

// dataDir holds the files of a projected volume. Each name at the top is a link into it.
const dataDir = "..data"

// project lays out a volume as the kubelet does. It is read-only whatever its mount says.
func (m *member) project(p place, mode *int32, owner *int64, sources ...core.VolumeProjection) launch.Mount {
	supplied := &launch.Supplied{}
	files := map[string]rootfs.MountedFile{}
	for _, source := range sources {
		switch {
		case source.ConfigMap != nil:
			configMap, ok := m.configMap(source.ConfigMap.Name, p)
			if !ok {
				supplied.Unread = "its ConfigMap is not given"
			}
			for _, item := range itemsOf(configMap.value, source.ConfigMap.Items) {
				item.Mode = cmp.Or(item.Mode, mode)
				item.User = cmp.Or(item.User, owner)
				m.addItem(files, configMap.value, item)
			}
			continue
		case source.Secret != nil:
			var keys []string
			for _, item := range source.Secret.Items {
				keys = append(keys, item.Key)
			}
			m.useSecret(source.Secret.Name, keys, p)
		case source.ServiceAccountToken != nil: // Any audience may be one that the API server takes.
			m.tokens = append(m.tokens, launch.Set(m.w.account(), p.at().Near()))
		case source.DownwardAPI == nil && source.ClusterTrustBundle == nil:
			m.c.Unknown.Add(p.at().Near(), "a projected volume has a source that may be a login to the cluster")
		}
		supplied.Unread = "the cluster supplies its files"
	}
	supplied.Files = []rootfs.MountedFile{{Name: ".", Mode: fs.ModeDir | fs.ModeSticky | 0o777}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		supplied.Files = append(supplied.Files, files[name])
	}
	return launch.Mount{Type: launch.Projected, ReadOnly: true, Supplied: supplied}
}

func itemsOf(configMap core.ConfigMap, chosen []core.KeyToPath) []core.KeyToPath {
	if len(chosen) > 0 {
		return chosen
	}
	var all []core.KeyToPath
	keys := slices.Concat(slices.Collect(maps.Keys(configMap.Data)), slices.Collect(maps.Keys(configMap.BinaryData)))
	for _, key := range keys {
		all = append(all, core.KeyToPath{Key: key, Path: key})
	}
	return all
}

func (m *member) addItem(files map[string]rootfs.MountedFile, configMap core.ConfigMap, item core.KeyToPath) {
	content, ok := configMap.BinaryData[item.Key]
	if text, isText := configMap.Data[item.Key]; isText {
		content = []byte(text)
		ok = true
	}
	name := strings.TrimPrefix(path.Join("/", item.Path), "/")
	if !ok || name == "" {
		return
	}
	file := rootfs.MountedFile{Name: path.Join(dataDir, name), Mode: 0o644, Content: content}
	if item.Mode != nil {
		file.Mode = fs.FileMode(*item.Mode & 0o777)
	}
	if item.User != nil {
		file.UID = int(*item.User)
	}
	if _, pod := m.contexts(); pod.FSGroup != nil {
		file.GID = int(*pod.FSGroup)
		file.Mode |= 0o440
	}
	files[file.Name] = file
	for dir := path.Dir(file.Name); dir != "."; dir = path.Dir(dir) {
		files[dir] = rootfs.MountedFile{Name: dir, Mode: fs.ModeDir | 0o755, GID: file.GID}
	}
	top, _, _ := strings.Cut(name, "/")
	files[top] = rootfs.MountedFile{Name: top, Mode: fs.ModeSymlink | 0o777, Link: path.Join(dataDir, top)}
}

// below returns what a subPath shows of a projected volume: the files themselves, and no links.
func below(whole *launch.Supplied, subPath string) *launch.Supplied {
	part := &launch.Supplied{Unread: whole.Unread}
	root := path.Join(dataDir, subPath)
	for _, f := range whole.Files {
		if rootfs.Within(f.Name, root) {
			f.Name = path.Join(".", strings.TrimPrefix(f.Name, root))
			part.Files = append(part.Files, f)
		}
	}
	if len(part.Files) == 0 { // The kubelet makes a directory.
		part.Files = whole.Files[:1]
	}
	return part
}
