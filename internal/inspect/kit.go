package inspect

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/kit"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint/edit"
)

// templateLabel starts the labels by which an image says that Docker Sandboxes start it.
const templateLabel = "com.docker.sandboxes"

// readKit adds to the image's label what its kit asks for. The annotation decides. Without one, as in an
// engine's classic store or an image that is built on a kit, the copies in the image do.
func (i *Image) readKit(ctx context.Context, annotations map[string]string) error {
	var unread launch.Unknowns
	read := func() error {
		unread = nil
		for _, dir := range i.Tree.ReadDir(kit.StagedDir) {
			name := i.Tree.Resolve(path.Join(dir.Path(), kit.StagedName))
			if content, err := i.Tree.ReadFile(name); err == nil {
				i.Descriptors[name] = string(content)
			} else if !errors.Is(err, fs.ErrNotExist) {
				unread.Add(launch.InFile(name, 0), "it cannot be read")
			}
		}
		return nil
	}
	i.Descriptors = map[string]string{}
	if i.Tree.Stat(kit.StagedDir) != nil {
		if err := i.RunUntilLoaded(ctx, read); err != nil {
			return err
		}
	}
	judged := slices.Sorted(maps.Keys(i.Descriptors))
	if text, ok := annotations[kit.Annotation]; ok {
		i.Descriptors[kit.Annotation] = text
		judged = []string{kit.Annotation}
	}
	i.Label.Unknown = append(i.Label.Unknown, unread...)
	for _, name := range judged {
		if c, err := kit.Parse(name, []byte(i.Descriptors[name])); err != nil {
			i.Label.Unknown.Add(launch.InFile(name, 0), "it is not valid, or of a version that is not known")
		} else {
			i.Label.AddKit(c)
		}
	}
	if i.isTemplate() {
		// Which PATH the runtime gives root is not published, so it is taken to be the image's.
		hook := launch.Hook{Of: "the sandbox runtime's", Name: "shell", Argv: []string{"bash", "-c", ":"}, User: "0"}
		i.Label.Hooks = append(i.Label.Hooks, hook)
	}
	return nil
}

// IsSandbox reports whether the image says that Docker Sandboxes start it.
func (i *Image) IsSandbox() bool { return i.Label.Kit != nil || i.isTemplate() }

func (i *Image) isTemplate() bool {
	for name := range i.Config.Labels {
		if name == templateLabel || strings.HasPrefix(name, templateLabel+".") {
			return i.Tree.Stat("/bin/bash") != nil
		}
	}
	return false
}

// applyKit lays the files and volumes of the image's own kit over it. A launch says for itself what
// is mounted, but one that is read from inside does not show the hooks.
func (s *Subject) applyKit() {
	if s.Image == nil || s.Image.Label.Kit == nil {
		return
	}
	label := s.Image.Label
	if s.Launch != nil {
		if s.Launch.Inside != nil {
			s.Process.Hooks = slices.Concat(s.Process.Hooks, label.Hooks)
		}
		return
	}
	var mounts []rootfs.Mount
	for _, m := range label.Mounts {
		if m.At.Path != "" && m.Type != launch.Bind {
			files, _ := m.Files(false, s.Limits) // Of a shared directory, the image's own files stand in.
			mounts = append(mounts, rootfs.Mount{Target: m.Target, Open: m.IsAgents(), Files: files})
		}
	}
	s.Tree = s.Tree.WithMounts(false, mounts)
}

// placeKitFacts moves the facts about the image's own kit into the image, and gives them their repairs.
// Only its settings have a path, since a label is no file.
func (s *Subject) placeKitFacts(facts []Fact) {
	if s.Image == nil || s.Launch != nil {
		return
	}
	for i := range facts {
		f := &facts[i]
		if asked := s.Image.Label.Kit; f.Rule == DockerDaemon && f.Repair != nil && asked != nil && asked.Daemon.Value {
			// The sandbox would not start with the request and without the daemon.
			f.Repair = &privilege.Repair{
				Summary: f.Repair.Summary + ", and the kit's request for one", Effect: f.Repair.Effect,
				Edits: slices.Concat(f.Repair.Edits, s.Image.withoutRequests(kit.TypesAt(asked.Daemon.At))),
			}
		}
		if f.Rule == DockerDaemon && f.Repair != nil && s.Image.Label.Kit != nil && s.Image.Directory() != nil {
			// A label, which is not seen here, may ask for the daemon too.
			f.Repair = &privilege.Repair{Edits: []edit.Edit{edit.RemoveLabel{Name: templateLabel + ".start-docker"}}}
		}
		if f.Setting == nil || f.Setting.Path == "" {
			continue
		}
		at := *f.Setting
		f.Setting = nil
		delete(f.Answers, Host)
		f.Key = f.Message
		f.Message = "the kit's descriptor: " + f.Message
		if at.Path != kit.Annotation {
			f.At = at.Location
		}
		for q, answer := range f.Answers {
			answer.Local = false
			f.Answers[q] = answer
		}
		if types := kit.TypesAt(at); types != nil {
			f.Advice = ""
			f.Repair = &privilege.Repair{
				Summary: "removes " + strings.Join(types, " and ") + " from the descriptor",
				Edits:   s.Image.withoutRequests(types),
			}
		}
	}
}

func (i *Image) withoutRequests(types []string) []edit.Edit {
	return i.EditDescriptors(func(text string) string { return kit.Without(text, types) })
}

// EditDescriptors returns the edits that change every copy of the image's kit descriptors alike.
func (i *Image) EditDescriptors(change func(string) string) (edits []edit.Edit) {
	for _, name := range slices.Sorted(maps.Keys(i.Descriptors)) {
		old := i.Descriptors[name]
		switch text := change(old); {
		case text == old:
		case name == kit.Annotation, i.Directory() != nil: // The runtime has already read the copy in a file system.
			edits = append(edits, edit.SetAnnotation{Name: kit.Annotation, Value: text},
				edit.SetAnnotation{Name: kit.TypesAnnotation, Value: kit.Types(text)})
		default:
			edits = append(edits, edit.Splice{Path: name, End: len(old), Text: text})
		}
	}
	return edits
}
