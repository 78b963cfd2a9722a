package kube

import (
	"path"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

func hostPath(name string) launch.Mount {
	return launch.Mount{Type: launch.Bind, Source: path.Join("/", name)}
}

// publicNodePaths hold no socket, key or state on any distribution, and so may be read.
var publicNodePaths = strings.Fields(`/etc/localtime /etc/timezone /etc/os-release /etc/machine-id /etc/hosts /etc/resolv.conf
	/etc/ssl/certs /etc/ca-certificates /etc/pki/ca-trust /etc/pki/tls/certs /usr/share /usr/src /usr/include
	/usr/local/share/ca-certificates /lib/modules /usr/lib/modules /sys/fs/cgroup`)

func isHarmlessOnNode(m launch.Mount) bool {
	return m.ReadOnly && slices.ContainsFunc(publicNodePaths, func(dir string) bool { return rootfs.Within(m.Source, dir) })
}

func export(nfs *core.NFSVolumeSource) launch.Mount {
	mount := stored(path.Join("nfs", nfs.Server, nfs.Path), false)
	mount.ReadOnly = nfs.ReadOnly
	return mount
}

// claimSource names what a claim shows. A namespace that is left open may be any, so then none counts.
func (w *workload) claimSource(name string) string {
	if slices.ContainsFunc(w.set.workloads, func(other *workload) bool { return other.namespace == "" }) {
		return path.Join("claim", name)
	}
	return path.Join("claim", w.namespace, name)
}

func (m *member) claim(name string, p place) launch.Mount {
	claim, ok := find(m.w.set.claims, name, m.w.header)
	if !ok {
		m.notGiven(p, "PersistentVolumeClaim", name)
	}
	isOwn := func(reserved string) bool { return reserved == name }
	return m.boundVolume(claim.value, isOwn, stored(m.w.claimSource(name), false), p)
}

// claimTemplate is [member.claim] for one that a controller makes for each pod.
func (m *member) claimTemplate(template place, volume string, provisioned launch.Mount, p place) launch.Mount {
	var spec core.PersistentVolumeClaimSpec
	if _, err := template.get("spec").decode(&spec); err != nil {
		m.c.Unknown.Add(template.at().Near(), "the claim of the volume %s is not valid", volume)
	}
	// Its name is made of those of the volume and the pod.
	isOwn := func(reserved string) bool {
		return strings.Contains(reserved, volume) && strings.Contains(reserved, m.w.name)
	}
	return m.boundVolume(spec, isOwn, provisioned, p)
}

// boundVolume returns the most open of the given volumes that a claim may be bound to, or else the provisioned one.
func (m *member) boundVolume(
	claim core.PersistentVolumeClaimSpec, isOwn func(string) bool, provisioned launch.Mount, p place,
) launch.Mount {
	mount := provisioned
	found := false
	for _, v := range m.w.set.volumes {
		ref := v.value.ClaimRef
		class := claim.StorageClassName
		reserved := ref != nil && isOwn(ref.Name) && maySame(ref.Namespace, m.w.namespace)
		fits := ref == nil && (is(class, v.value.StorageClassName) || class == nil && v.value.StorageClassName == "")
		if v.name != claim.VolumeName && (claim.VolumeName != "" || !reserved && !fits) {
			continue
		}
		found = true
		shown, known := sourceOf(v.value.PersistentVolumeSource, provisioned)
		if !known {
			m.c.Unknown.Add(p.at().Near(), "%s leaves it to a driver what it holds", v.header)
		}
		if openness(shown, provisioned) > openness(mount, provisioned) {
			mount = shown
		}
	}
	if claim.VolumeName != "" && !found {
		m.c.Unknown.Add(p.at().Near(), "the PersistentVolume %s is not given, and may be a directory of the node", claim.VolumeName)
	}
	return mount
}

// openness orders the volumes that one claim may get.
func openness(m, provisioned launch.Mount) int {
	m.ReadOnly = true
	switch {
	case m.HoldsEngineSocket():
		return 4
	case m.Type == launch.Bind && !isHarmlessOnNode(m):
		return 3
	case m.Type == launch.Bind:
		return 2
	case m.Source != provisioned.Source:
		return 1
	}
	return 0
}

// storageDrivers serve disks and shares, and never a directory of the node.
var storageDrivers = strings.Fields(`ebs.csi.aws.com efs.csi.aws.com fsx.csi.aws.com s3.csi.aws.com pd.csi.storage.gke.io
	filestore.csi.storage.gke.io gcsfuse.csi.storage.gke.io disk.csi.azure.com file.csi.azure.com blob.csi.azure.com
	nfs.csi.k8s.io smb.csi.k8s.io rbd.csi.ceph.com cephfs.csi.ceph.com driver.longhorn.io cinder.csi.openstack.org
	csi.vsphere.vmware.com dobs.csi.digitalocean.com csi.hetzner.cloud`)

func sourceOf(v core.PersistentVolumeSource, provisioned launch.Mount) (_ launch.Mount, known bool) {
	switch {
	case v.HostPath != nil:
		return hostPath(v.HostPath.Path), true
	case v.Local != nil:
		return hostPath(v.Local.Path), true
	case v.NFS != nil:
		mount := export(v.NFS)
		mount.ReadOnly = false // The claim's own mount decides that.
		return mount, true
	case v.CSI != nil:
		return stored(path.Join("csi", v.CSI.Driver, v.CSI.VolumeHandle), false), slices.Contains(storageDrivers, v.CSI.Driver)
	}
	isDisk := v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.ISCSI != nil || v.FC != nil
	return provisioned, isDisk
}
