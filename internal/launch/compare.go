package launch

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
)

// An entry is one value of a definition: a scalar, or a whole item of a list.
type entry struct {
	// keys lead to it, each between two NULs.
	keys  string
	value string
}

// entries returns all that defines a container.
func (c *Container) entries() map[entry]int {
	all := map[entry]int{}
	if c.Resolved == nil {
		return all
	}
	var value any
	text, _ := json.Marshal(c.Resolved()) // It was decoded from a file.
	_ = json.Unmarshal(text, &value)
	var add func(keys string, value any, isItem bool)
	add = func(keys string, value any, isItem bool) {
		members, isObject := value.(map[string]any)
		items, isList := value.([]any)
		switch {
		case isObject && !isItem:
			for key, member := range members {
				add(keys+key+"\x00", member, false)
			}
		case isList && !isItem:
			for _, item := range items {
				add(keys, item, true)
			}
		case value != nil || isItem:
			text, _ := json.Marshal(value)
			all[entry{keys, string(text)}]++
		default:
			all[entry{keys, ""}]++
		}
	}
	add("\x00", value, false)
	return all
}

// ChangedOnlyBy reports whether some edits, which may be none, are the whole difference between two readings of
// a container. An edit may also change nothing, where another file makes the same setting.
func ChangedOnlyBy(before, after *Container, edits []Edit) bool {
	same := func(a, b Mount) bool { return a.Source == b.Source && a.Target == b.Target && a.ReadOnly == b.ReadOnly }
	if !before.IsEditable() && !slices.EqualFunc(before.Mounts, after.Mounts, same) { // It may take them from an agent.
		return false
	}
	// Under the key of each edit, so many entries may go, and so many may come.
	mayGo := map[string]int{}
	mayCome := map[string]int{}
	const all = 1 << 20
	for _, e := range edits {
		node := e.At.Node
		key := node.Key
		if node.Parent.Is(document.List) {
			key = node.Parent.Key
		}
		if node.Shared() {
			key = anyKey
		}
		mayGo[key]++
		switch {
		case e.ReadOnly, node.Equals("Unconfined"), node.Equals(true):
			mayCome[key]++
		case node.Is(document.Object) && node.Key != "":
			mayGo[key] = all
		case e.At.Argument != nil:
			mayGo[key]++
		case strings.HasPrefix(node.Text, "service:"): // Compose derives that from it.
			mayGo["depends_on"] = all
		}
	}
	old := before.entries()
	now := after.entries()
	return spends(old, now, mayGo) && spends(now, old, mayCome)
}

// anyKey stands for the key of a value that an anchor holds, which an alias may put under another.
const anyKey = "*"

// spends reports whether an allowance covers each entry that one definition has and another lacks.
func spends(has, lacks map[entry]int, allowance map[string]int) bool {
	for e, count := range has {
		count -= lacks[e]
		if count <= 0 {
			continue
		}
		keys := append(strings.Split(strings.Trim(e.keys, "\x00"), "\x00"), anyKey)
		i := slices.IndexFunc(keys, func(key string) bool { return allowance[key] >= count })
		if i < 0 {
			return false
		}
		allowance[keys[i]] -= count
	}
	return true
}
