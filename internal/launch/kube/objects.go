package kube

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	rbac "k8s.io/api/rbac/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
)

// A header says which object a manifest defines, and where.
type header struct {
	place
	group, kind string
	// namespace is empty if it is left to whoever applies the manifest.
	namespace, name string
	batch           string
}

func (h header) String() string { return "the " + h.kind + " " + h.name }

// surelyWith reports whether both objects end up in one namespace of one cluster.
func (h header) surelyWith(other header) bool {
	return h.namespace == other.namespace && h.batch == other.batch
}

// maySame reports whether two namespaces can be the same one.
func maySame(a, b string) bool { return a == b || a == "" || b == "" }

// An object is a manifest with its decoded value.
type object[T any] struct {
	header
	value   T
	unknown launch.Unknowns
}

// A set is all that the manifests define.
type set struct {
	workloads  []*workload
	byPod      map[*launch.Pod]*workload
	configMaps []object[core.ConfigMap]
	accounts   []object[core.ServiceAccount]
	claims     []object[core.PersistentVolumeClaimSpec]
	volumes    []object[core.PersistentVolumeSpec]
	namespaces []object[meta.ObjectMeta]
	policies   []object[networking.NetworkPolicySpec]
	// A ClusterRole has every field of a Role, and the two kinds of binding have the same ones.
	roles    []object[rbac.ClusterRole]
	bindings []object[rbac.RoleBinding]
	// secrets are not decoded, so that no value is ever held.
	secrets []object[struct{}]
	// others are the objects of all other kinds.
	others []header
	unread []launch.Unread
}

func (s *set) addFile(file File) error {
	documents, invalid := document.ParseYAML(file.Content)
	if invalid != nil {
		return launch.ErrorAt(launch.InFile(file.Name, invalid.Line), errors.New(invalid.Reason))
	}
	for _, d := range documents {
		if err := s.add(header{place: place{file: file.Name}.to(d.Node), batch: file.Batch}, ""); err != nil {
			return err
		}
	}
	return nil
}

// add reads one manifest. The items of a typed list, such as a PodList, need not repeat their type.
func (s *set) add(h header, version string) error {
	if h.node.Is(document.Null, document.Absent) {
		return nil
	}
	version = cmp.Or(h.get("apiVersion").text(), version)
	h.kind = cmp.Or(h.get("kind").text(), h.kind)
	if h.kind == "" && (isKustomization(h) || containerIn(h.node, false) != nil) {
		s.noteUnread(h)
		return nil
	}
	if version == "" || h.kind == "" {
		return launch.ErrorAt(h.at(), errors.New("a document has no apiVersion or no kind"))
	}
	if items := h.get("items"); items.node.Is(document.List) {
		for _, item := range items.node.Children() {
			inner := header{place: items.to(item), kind: strings.TrimSuffix(h.kind, "List"), batch: h.batch}
			if err := s.add(inner, version); err != nil {
				return err
			}
		}
		return nil
	}
	h.group = version[:max(0, strings.Index(version, "/"))]
	h.namespace = h.get("metadata", "namespace").text()
	h.name = cmp.Or(h.get("metadata", "name").text(), h.get("metadata", "generateName").text())
	if kind, ok := workloadKinds[h.group+"/"+h.kind]; ok {
		return s.addWorkload(h, kind)
	}
	switch h.group + "/" + h.kind {
	case "/ConfigMap":
		return collect(&s.configMaps, h, h.place)
	case "/ServiceAccount":
		return collect(&s.accounts, h, h.place)
	case "/PersistentVolumeClaim":
		return collect(&s.claims, h, h.get("spec"))
	case "/PersistentVolume":
		return collect(&s.volumes, h, h.get("spec"))
	case "/Namespace":
		return collect(&s.namespaces, h, h.get("metadata"))
	case networking.GroupName + "/NetworkPolicy":
		return collect(&s.policies, h, h.get("spec"))
	case rbac.GroupName + "/Role", rbac.GroupName + "/ClusterRole":
		return collect(&s.roles, h, h.place)
	case rbac.GroupName + "/RoleBinding", rbac.GroupName + "/ClusterRoleBinding":
		return collect(&s.bindings, h, h.place)
	case "/Secret":
		s.secrets = append(s.secrets, object[struct{}]{header: h})
	default:
		s.others = append(s.others, h)
		s.noteUnread(h)
	}
	return nil
}

func collect[T any](list *[]object[T], h header, value place) (err error) {
	o := object[T]{header: h}
	o.unknown, err = value.decode(&o.value)
	*list = append(*list, o)
	return err
}

// find returns the object that a workload names. One that is given twice counts as not given,
// since the order in which the two are applied decides.
func find[T any](list []object[T], name string, user header) (found object[T], ok bool) {
	matches := func(o object[T]) bool { return o.name == name && o.surelyWith(user) }
	i := slices.IndexFunc(list, matches)
	if i < 0 || slices.ContainsFunc(list[i+1:], matches) {
		return found, false
	}
	return list[i], true
}
