package kube

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

var (
	kustomizationName = regexp.MustCompile(`(?i)^kustomization(\.ya?ml)?$`)
	// These are asked only of text that no parser takes.
	podLine = regexp.MustCompile(`(?m)^[\s-]*["']?(containers["']?\s*:|` +
		`kind["']?\s*:\s*["']?(Pod|Deployment|StatefulSet|DaemonSet|Job|CronJob|Sandbox|SandboxTemplate)\b)`)
	bindingLine = regexp.MustCompile(`(?m)^kind:\s*(Cluster)?RoleBinding\b`)
)

// Resembles reports whether a file holds manifests, or may start or change a pod in another way.
func Resembles(name string, content []byte) bool {
	documents, invalid := document.ParseYAML(content)
	if invalid != nil {
		return IsManifest(content) && MayStartPods(content)
	}
	return kustomizationName.MatchString(name) || slices.ContainsFunc(documents, func(d *document.Document) bool {
		return d.Get("apiVersion") != nil && d.Get("kind") != nil || containerIn(d.Node, false) != nil
	})
}

// MayStartPods says of a file that [Read] refuses whether that leaves a pod, or its rights, unjudged.
// The other templates of a chart do not, since the pod's own is reported.
func MayStartPods(content []byte) bool {
	text := userfile.Text(content)
	return podLine.Match(text) || bindingLine.Match(text) && !templateAction.Match(text)
}

// containerIn returns an item of a list of containers. Some kinds that start pods have no such list, so
// in a manifest any object counts that has an image and says how to run it.
func containerIn(root *document.Node, isManifest bool) *document.Node {
	for n := range root.All() {
		if !n.Is(document.Object) || n.Parent == nil {
			continue
		}
		hasImage := n.Get("image").Is(document.String)
		listed := n.Parent.Is(document.List) && n.Parent.Key == "containers"
		runs := n.Get("command") != nil || n.Get("script") != nil || n.Get("securityContext") != nil
		if listed && (hasImage || runs) && (isManifest || n.Get("name") != nil) || isManifest && hasImage && runs {
			return n
		}
	}
	return nil
}

// inertKustomizeKeys change no setting of a pod.
var inertKustomizeKeys = strings.Fields(`apiVersion kind metadata resources bases crds namespace namePrefix nameSuffix
	commonAnnotations configMapGenerator secretGenerator generatorOptions buildMetadata sortOptions`)

var remoteResource = regexp.MustCompile(`://|^git@|^github\.com/`)

func isKustomization(h header) bool {
	declared := strings.HasPrefix(h.get("apiVersion").text(), "kustomize.config.k8s.io/")
	return declared || kustomizationName.MatchString(filepath.Base(h.file))
}

// noteUnread records an object of a kind that is not read, if it may start or change a pod.
func (s *set) noteUnread(h header) {
	if isKustomization(h) {
		s.noteKustomization(h)
		return
	}
	if h.kind == "CustomResourceDefinition" {
		return
	}
	if container := containerIn(h.node, h.kind != ""); container != nil {
		reason := "it has a pod template, but no kind"
		if h.kind != "" {
			reason = h.String() + " has containers, but its kind is not known"
		}
		s.unread = append(s.unread, launch.Unread{
			At: h.to(container).at().Near(), Name: h.name, Reason: reason,
			Advice: "judge the pods that it makes: kubectl get pod,cm,sa,netpol -o yaml | imgharden check -",
		})
	}
}

func (s *set) noteKustomization(h header) {
	for _, entry := range h.node.Children() {
		lists := entry.Key == "resources" || entry.Key == "bases"
		fetches := lists && slices.ContainsFunc(entry.Strings(), remoteResource.MatchString)
		if fetches || !slices.Contains(inertKustomizeKeys, entry.Key) {
			s.unread = append(s.unread, launch.Unread{
				At: h.to(entry).at().Near(), Reason: "a kustomization's " + entry.Key + " may change or add pods",
				Advice: "judge the result: kustomize build " + argv.Quote(filepath.Dir(h.file))[0] + " | imgharden check -",
			})
			return
		}
	}
}
