package secret

import (
	"bytes"
	"slices"

	"github.com/imgharden/imgharden/internal/base/document"
)

// lenientJSON is JSON as people save it.
var lenientJSON = document.Syntax{Comments: true, TrailingCommas: true, BOM: true}

func spanOf(at document.Span) span { return span{at.Start, at.End} }

// blankMembers overwrites with spaces the members that would shadow a secret passed at launch.
func blankMembers(text []byte, found []*finding) {
	if d, invalid := document.ParseValue(text, lenientJSON); invalid == nil {
		blankMembersOf(text, d.Node, found)
	}
}

// overriding names the objects whose members take the place of the environment or of a login.
var overriding = []string{"env", "environment", "containerEnv", "remoteEnv", "auths"}

func blankMembersOf(text []byte, container *document.Node, found []*finding) {
	doomed := map[*document.Node]bool{}
	var removed []*finding
	for _, entry := range container.Written() {
		inside := within(found, spanOf(entry.EntrySpan()))
		switch {
		case len(inside) == 0:
		case slices.Contains(overriding, container.Key) || entry.Key == "primaryApiKey":
			doomed[entry] = true
			removed = append(removed, inside...)
		default:
			blankMembersOf(text, entry, inside)
		}
	}
	var edits []edit
	for _, cut := range container.Cuts(doomed) {
		at := spanOf(cut)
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
	d, invalid := document.ParseValue(text, document.Syntax{BOM: true})
	if invalid != nil {
		return false
	}
	kind := d.Get("type")
	onlyLogins := len(d.Children()) == 1 && d.Get("auths") != nil
	return kind.Equals("service_account") || kind.Equals("authorized_user") || onlyLogins
}
