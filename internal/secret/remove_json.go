package secret

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// parseJSON reads JSON, also with a BOM and comments. Offsets are those in text.
func parseJSON(text []byte) (hujson.Value, bool) {
	if hasAt(text, 0, utf8BOM) {
		text = append([]byte("   "), text[len(utf8BOM):]...)
	}
	// The parser recurses without a bound. encoding/json has one, but takes no comments.
	const maxNesting = 10_000
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxNesting && !json.Valid(text) {
		return hujson.Value{}, false
	}
	value, err := hujson.Parse(text)
	return value, err == nil
}

// An item is a member of an object or an element of an array.
type item struct {
	span
	name, value *hujson.Value // an element has no name
}

func (i item) key() string {
	if i.name == nil {
		return ""
	}
	return i.name.Value.(hujson.Literal).String()
}

// comma returns where the comma after the item stands, if it has one.
func (i item) comma() int { return i.end + len(i.value.AfterExtra) }

func itemsOf(container *hujson.Value) (items []item) {
	switch c := container.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			member := &c.Members[i]
			items = append(items, item{span{member.Name.StartOffset, member.Value.EndOffset}, &member.Name, &member.Value})
		}
	case *hujson.Array:
		for i := range c.Elements {
			element := &c.Elements[i]
			items = append(items, item{span{element.StartOffset, element.EndOffset}, nil, element})
		}
	}
	return items
}

// removal returns the spans whose removal takes some items out of a container, commas included.
func removal(text []byte, items []item, doomed []bool) (spans []span) {
	lastKept := -1
	for i, it := range items {
		if !doomed[i] {
			lastKept = i
			continue
		}
		if byteAt(text, it.comma()) == ',' {
			it.end = it.comma() + 1
		}
		spans = append(spans, it.span)
	}
	if lastKept >= 0 && lastKept < len(items)-1 {
		comma := items[lastKept].comma()
		spans = append(spans, span{comma, comma + 1})
	}
	return spans
}

// blankMembers overwrites with spaces the members that would shadow a secret passed at launch.
func blankMembers(text []byte, found []*finding) {
	if root, ok := parseJSON(text); ok {
		blankMembersOf(text, &root, "", found)
	}
}

// overriding names the objects whose members take the place of the environment or of a login.
var overriding = []string{"env", "environment", "containerEnv", "remoteEnv", "auths"}

func blankMembersOf(text []byte, container *hujson.Value, key string, found []*finding) {
	items := itemsOf(container)
	doomed := make([]bool, len(items))
	var removed []*finding
	for i, it := range items {
		inside := within(found, it.span)
		if len(inside) == 0 {
			continue
		}
		doomed[i] = slices.Contains(overriding, key) || it.key() == "primaryApiKey"
		if doomed[i] {
			removed = append(removed, inside...)
		} else {
			blankMembersOf(text, it.value, it.key(), inside)
		}
	}
	var edits []edit
	for _, at := range removal(text, items, doomed) {
		spaces := bytes.Repeat([]byte(" "), at.size())
		for i, c := range at.of(text) {
			if whitespace[c] {
				spaces[i] = c
			}
		}
		edits = append(edits, edit{at, string(spaces)})
	}
	for _, f := range removed {
		f.edits = edits
	}
}

// isCredentialJSON recognises by its content a Google key file, and a Docker config with nothing but logins.
func isCredentialJSON(text []byte) bool {
	var members map[string]json.RawMessage
	if json.Unmarshal(bytes.TrimPrefix(text, []byte(utf8BOM)), &members) != nil {
		return false
	}
	kind := strings.Trim(string(members["type"]), `"`)
	return kind == "service_account" || kind == "authorized_user" || len(members) == 1 && members["auths"] != nil
}
