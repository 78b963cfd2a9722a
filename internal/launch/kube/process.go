package kube

import (
	"maps"
	"regexp"
	"slices"

	core "k8s.io/api/core/v1"

	"github.com/imgharden/imgharden/internal/launch"
)

func (m *member) convertProcess() {
	c := m.c
	c.Image = launch.Set(m.Image, m.get("image").at())
	c.WorkingDir = m.WorkingDir
	if m.Image == "" {
		c.Unknown.Add(c.Image.At.Near(), "the image is left blank")
	}
	for i, source := range m.EnvFrom {
		m.addVariables(source, m.get("envFrom").item(i))
	}
	for i, v := range m.Env {
		m.addVariable(v, m.get("env").item(i))
	}
	c.Entrypoint = m.words(m.Command, "command")
	c.Command = m.words(m.Args, "args")
	for _, path := range []string{"lifecycle.postStart", "lifecycle.preStop", "startupProbe", "livenessProbe", "readinessProbe"} {
		if command := m.follow(path + ".exec.command"); len(command.node.Strings()) > 0 {
			hook := launch.Hook{Name: path, Argv: command.node.Strings(), AsContainerUser: true, At: command.at()}
			c.Hooks = append(c.Hooks, hook)
		}
	}
}

// words reads command or args. An empty list leaves the image's own in place.
func (m *member) words(list []string, key string) (words launch.Setting[[]string]) {
	words.At = m.get(key).at()
	for _, word := range list {
		expanded, known := m.expand(word)
		if !known {
			m.c.Unknown.Add(words.At.Near(), "%s uses a variable whose value is not known", key)
		}
		words.Value = append(words.Value, expanded)
	}
	return words
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// maxExpansion keeps variables that each repeat the one before from filling the memory.
const maxExpansion = 1 << 16

// expand replaces $(NAME) as the kubelet does, which leaves a name that it does not know.
func (m *member) expand(text string) (expanded string, known bool) {
	known = true
	added := 0
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		for _, v := range slices.Backward(m.c.Env) {
			if "$("+v.Name+")" != match {
				continue
			}
			added += len(v.Value)
			if v.Inherited || added > maxExpansion {
				known = false
				return match
			}
			return v.Value
		}
		return match
	})
	return expanded, known
}

func (m *member) addVariable(v core.EnvVar, p place) {
	variable := launch.Variable{Name: v.Name, Inherited: true, At: p.at()}
	switch from := v.ValueFrom; {
	case from == nil:
		if value, known := m.expand(v.Value); known {
			variable.Value = value
			variable.Inherited = false
		}
	case from.ConfigMapKeyRef != nil:
		if configMap, ok := m.configMap(from.ConfigMapKeyRef.Name, p); ok {
			variable.Value = configMap.value.Data[from.ConfigMapKeyRef.Key]
			variable.Inherited = false
			variable.At = configMap.get("data", from.ConfigMapKeyRef.Key).at().Near()
			variable.Via = p.at()
		}
	case from.SecretKeyRef != nil:
		m.useSecret(from.SecretKeyRef.Name, []string{from.SecretKeyRef.Key}, p)
	case from.FileKeyRef != nil:
		m.c.Unknown.Add(p.at().Near(), "%s takes its value from a file that is written in the pod", v.Name)
	}
	m.c.Env = append(m.c.Env, variable)
}

func (m *member) addVariables(source core.EnvFromSource, p place) {
	if source.ConfigMapRef != nil {
		configMap, _ := m.configMap(source.ConfigMapRef.Name, p)
		for _, key := range slices.Sorted(maps.Keys(configMap.value.Data)) {
			m.c.Env = append(m.c.Env, launch.Variable{
				Name: source.Prefix + key, Value: configMap.value.Data[key],
				At: configMap.get("data", key).at().Near(), Via: p.at(),
			})
		}
	}
	if source.SecretRef == nil {
		return
	}
	m.useSecret(source.SecretRef.Name, nil, p)
	secret, ok := find(m.w.set.secrets, source.SecretRef.Name, m.w.header)
	if !ok {
		m.c.Unknown.Add(p.at().Near(), "the Secret %s is not given, and may set any variable", source.SecretRef.Name)
	}
	for _, key := range keysOf(secret.header) {
		m.c.Env = append(m.c.Env, launch.Variable{Name: source.Prefix + key, Inherited: true, At: p.at().Near()})
	}
}

// configMap returns one that the container uses, and records it as unknown if it is not given.
func (m *member) configMap(name string, p place) (object[core.ConfigMap], bool) {
	m.uses = append(m.uses, use{resource: "configmaps", kind: "ConfigMap", name: name, target: p.get("mountPath").text()})
	configMap, ok := find(m.w.set.configMaps, name, m.w.header)
	if !ok {
		m.notGiven(p, "ConfigMap", name)
	}
	return configMap, ok
}

func (m *member) notGiven(p place, kind, name string) {
	m.c.Unknown.Add(p.at().Near(), "the %s %s is not given exactly once, with the namespace of the pod", kind, name)
}
