package rewrite

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
)

// An object is a JSON object whose members stay as they are until they are set, so that fields
// which no Go type knows survive.
type object map[string]json.RawMessage

// member decodes what encoding/json would for a struct field of that name, in any case. The
// documents were parsed whole before, so a member of another type can only be null.
func member[T any](o object, name string) (value T) {
	_ = json.Unmarshal(o[name], &value)
	for key, raw := range o {
		if o[name] == nil && strings.EqualFold(key, name) {
			_ = json.Unmarshal(raw, &value)
		}
	}
	return value
}

func (o object) set(name string, value any) {
	o.remove(name)
	o[name] = encode(value)
}

// remove takes out every spelling, since engines match names without regard to case.
func (o object) remove(names ...string) {
	for _, name := range names {
		maps.DeleteFunc(o, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, name) })
	}
}

// update changes the object under name, which need not exist.
func (o object) update(name string, change func(object)) {
	inner := member[object](o, name)
	if inner == nil {
		inner = object{}
	}
	change(inner)
	o.set(name, inner)
}

func parseObject(raw []byte) (object, error) {
	o := object{}
	return o, json.Unmarshal(raw, &o)
}

func encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only strings, numbers and JSON that was parsed get here
	}
	return bytes.TrimSpace(out.Bytes())
}
