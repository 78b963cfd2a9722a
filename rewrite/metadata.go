package rewrite

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// SourceAnnotation is set on a repaired OCI manifest or index, to the digest that it was made from.
// Docker's formats have no annotations, so the image's history names that digest as well.
const SourceAnnotation = "imgharden.source.digest"

// metadata is a draft's manifest and config, which still list the source's layers.
type metadata struct {
	source           v1.Hash
	manifest, config []byte
	edited           bool
	// changedCommands names the start-up commands that held a secret.
	changedCommands []string
}

func (m *metadata) created() time.Time {
	var config struct{ Created time.Time }
	if json.Unmarshal(m.config, &config) != nil || config.Created.Unix() < 0 {
		return time.Unix(0, 0).UTC()
	}
	return config.Created.Truncate(time.Second)
}

func (m *metadata) editMetadata(edits []edit.Edit, labels map[string]string) error {
	if redactions := only[edit.RedactMetadata](edits); len(redactions) > 0 {
		for _, document := range []*[]byte{&m.manifest, &m.config} {
			clean, commands, err := redactDocument(*document, redactions)
			if err != nil {
				return err
			}
			m.edited = m.edited || !slices.Equal(clean, *document)
			*document = clean
			m.changedCommands = append(m.changedCommands, commands...)
		}
	}
	for _, e := range only[edit.SetAnnotation](edits) {
		manifest, err := parseObject(m.manifest)
		if err != nil {
			return err
		}
		manifest.update("annotations", func(annotations object) { annotations[e.Name] = encode(e.Value) })
		m.manifest = encode(manifest)
		m.edited = true
	}
	return m.editConfig(edits, labels)
}

func (m *metadata) editConfig(edits []edit.Edit, labels map[string]string) error {
	users := only[edit.SetUser](edits)
	set := only[edit.SetLabel](edits)
	removed := only[edit.RemoveLabel](edits)
	wrappers := distinct(only[edit.WrapEntrypoint](edits))
	moves := only[edit.MoveEntrypoint](edits)
	checkWrappers := distinct(only[edit.WrapHealthCheck](edits))
	variables := only[edit.SetEnv](edits)
	if len(users)+len(set)+len(removed)+len(wrappers)+len(moves)+len(checkWrappers)+len(variables) == 0 {
		return nil
	}
	config, err := parseObject(m.config)
	if err != nil {
		return err
	}
	config.update("config", func(settings object) {
		for _, e := range moves {
			words := member[[]string](settings, "Entrypoint")
			if i := slices.Index(words, e.From); i >= 0 {
				words[i] = e.To
				settings.set("Entrypoint", words)
			}
		}
		for _, e := range wrappers {
			settings.set("Entrypoint", append([]string{e.Program}, member[[]string](settings, "Entrypoint")...))
		}
		for _, e := range checkWrappers {
			wrapHealthCheck(settings, e.Program)
		}
		for _, e := range variables {
			settings.set("Env", withVariable(member[[]string](settings, "Env"), e))
		}
		for _, e := range users {
			settings.set("User", e.User)
			// A label that cannot be read names no user.
			old := labels[devcontainer.LabelName]
			if label, err := devcontainer.SetLabelUser(old, e.User); err == nil && old != "" {
				set = append(set, edit.SetLabel{Name: devcontainer.LabelName, Value: label})
			}
		}
		if len(set)+len(removed) == 0 {
			return
		}
		settings.update("Labels", func(labels object) {
			for _, e := range set {
				labels[e.Name] = encode(e.Value)
			}
			for _, e := range removed {
				delete(labels, e.Name)
			}
		})
	})
	m.config = encode(config)
	m.edited = true
	return nil
}

// withVariable sets a variable where it stands, as a builder does.
func withVariable(env []string, e edit.SetEnv) []string {
	named := func(pair string) bool { return strings.HasPrefix(pair, e.Name+"=") }
	i := slices.IndexFunc(env, named)
	if i < 0 {
		i = len(env)
	}
	return slices.Insert(slices.DeleteFunc(env, named), i, e.Name+"="+e.Value)
}

func wrapHealthCheck(settings object, program string) {
	test := member[[]string](member[object](settings, "Healthcheck"), "Test")
	if len(test) < 2 {
		return
	}
	words := test[1:]
	if test[0] == "CMD-SHELL" {
		words = member[[]string](settings, "Shell")
		if len(words) == 0 {
			words = []string{"/bin/sh", "-c"}
		}
		words = append(words, test[1:]...)
	}
	settings.update("Healthcheck", func(check object) { check.set("Test", append([]string{"CMD", program}, words...)) })
}

func redactDocument(raw []byte, redactions []edit.RedactMetadata) (clean []byte, changedCommands []string, err error) {
	return secret.RedactJSON(raw, func(id string) bool {
		return slices.ContainsFunc(redactions, func(e edit.RedactMetadata) bool { return e.Only == "" || e.Only == id })
	})
}

// build returns the image with this metadata and these layers.
func (m *metadata) build(base []draftLayer, appended *draftLayer) (v1.Image, error) {
	manifest, err := parseObject(m.manifest)
	if err != nil {
		return nil, err
	}
	config, err := parseObject(m.config)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(base)
	descriptors := member[[]object](manifest, "layers")
	if appended != nil {
		all = append(all, *appended)
		descriptors = append(descriptors, object{})
	}
	docker := member[types.MediaType](manifest, "mediaType") == types.DockerManifestSchema2
	layers := make([]v1.Layer, len(all))
	diffIDs := make([]v1.Hash, len(all))
	for i, l := range all {
		layers[i] = describeLayer(descriptors[i], l, docker)
		diffIDs[i] = l.DiffID
	}
	config.update("rootfs", func(rootfs object) {
		rootfs.set("type", "layers")
		rootfs.set("diff_ids", diffIDs)
	})
	m.extendHistory(config, len(base), appended != nil)
	rawConfig := encode(config)

	manifest.set("layers", append([]object{}, descriptors...))
	manifest.update("config", func(desc object) { pointAt(desc, oci.Digest(rawConfig), int64(len(rawConfig))) })
	if !docker {
		annotateSource(manifest, m.source)
	}
	return oci.NewImage(encode(manifest), rawConfig, layers)
}

// extendHistory adds nothing to a history that is missing or out of step with the layers, where
// another entry would be paired with the wrong one.
func (m *metadata) extendHistory(config object, layers int, appended bool) {
	history := member[[]object](config, "history")
	for _, entry := range history {
		if !member[bool](entry, "empty_layer") {
			layers--
		}
	}
	if layers != 0 {
		return
	}
	comment := encode("source " + m.source.String())
	entry := object{"created": encode(m.created()), "created_by": encode("imgharden fix"), "comment": comment}
	if !appended {
		entry.set("empty_layer", true)
	}
	config.set("history", append(history, entry))
}

var layerTypes = map[decompress.Format]struct{ oci, docker types.MediaType }{
	decompress.Plain: {types.OCIUncompressedLayer, types.DockerUncompressedLayer},
	decompress.Gzip:  {types.OCILayer, types.DockerLayer},
	decompress.Zstd:  {types.OCILayerZStd, "application/vnd.docker.image.rootfs.diff.tar.zstd"},
}

// describeLayer makes a descriptor true to the layer's bytes and to the manifest's family.
func describeLayer(desc object, l draftLayer, docker bool) v1.Layer {
	mediaType := layerTypes[l.format].oci
	if docker {
		mediaType = layerTypes[l.format].docker
	}
	if l.isNew() || member[types.MediaType](desc, "mediaType").IsDistributable() {
		desc.set("mediaType", mediaType)
	}
	if !l.isNew() {
		return l.Source
	}
	pointAt(desc, l.Digest, l.Size)
	return oci.NewLayer(v1.Descriptor{MediaType: mediaType, Digest: l.Digest, Size: l.Size}, l.DiffID, l.file.Open)
}

// describesBlob recognises the annotations of lazy pulling, which hold offsets and digests of the old bytes.
func describesBlob(annotation string) bool {
	prefixes := []string{"containerd.io/", "io.containers.", "io.github.containers.", "com.amazon.soci."}
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return strings.HasPrefix(annotation, prefix)
	})
}

// pointAt makes a descriptor name new content, and drops the other ways to the old.
func pointAt(desc object, digest v1.Hash, size int64) {
	desc.set("digest", digest)
	desc.set("size", size)
	desc.remove("data", "urls")
	dropLazyPulling(desc)
}

func dropLazyPulling(document object) {
	if annotations := member[object](document, "annotations"); annotations != nil {
		maps.DeleteFunc(annotations, func(name string, _ json.RawMessage) bool { return describesBlob(name) })
		document.set("annotations", annotations)
	}
}

func annotateSource(document object, source v1.Hash) {
	dropLazyPulling(document)
	document.update("annotations", func(annotations object) { annotations[SourceAnnotation] = encode(source) })
}
