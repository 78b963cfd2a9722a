package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	strict "sigs.k8s.io/json"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
)

// A place is a value in a file, or the nearest one above if that value is absent.
type place struct {
	node *document.Node
	file string
	line int
}

func (p place) to(node *document.Node) place {
	p.node = node
	if node != nil {
		p.line = node.Line
	}
	return p
}

func (p place) get(keys ...string) place {
	for _, key := range keys {
		p = p.to(p.node.Get(key))
	}
	return p
}

func (p place) item(i int) place {
	if items := p.node.Children(); i < len(items) {
		return p.to(items[i])
	}
	return p.to(nil)
}

func (p place) text() string {
	if p.node == nil || p.node.Is(document.Null) {
		return ""
	}
	return p.node.Text
}

func (p place) at() launch.Position {
	at := launch.InFile(p.file, p.line)
	at.Node = p.node
	return at
}

// decode fills one of Kubernetes' types as the API server would, and returns the fields that it lacks.
func (p place) decode(into any) (unknown launch.Unknowns, err error) {
	text, err := json.Marshal(plain(p.node))
	if err != nil {
		return nil, launch.ErrorAt(p.at(), errors.New("a number is out of range"))
	}
	faults, err := strict.UnmarshalStrict(text, into, strict.DisallowUnknownFields)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		at := p.get(strings.Split(wrong.Field, ".")...).at()
		return nil, launch.ErrorAt(at, fmt.Errorf("%s has a value of the wrong type", wrong.Field))
	}
	if err != nil { // Its text may quote a secret.
		return nil, launch.ErrorAt(p.at(), errors.New("a value has the wrong type or form"))
	}
	for _, fault := range faults {
		if field, ok := errors.AsType[strict.FieldError](fault); ok {
			unknown.Add(p.follow(field.FieldPath()).at().Near(), "the field %s is not known", field.FieldPath())
		}
	}
	return unknown, nil
}

// follow takes a path such as containers[0].name.
func (p place) follow(path string) place {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 {
			p = p.item(i)
		} else {
			p = p.get(step)
		}
	}
	return p
}

// kubectl reads YAML 1.1, in which these words are booleans unless they are quoted.
var (
	trueWords  = strings.Fields("y Y yes Yes YES on On ON true True TRUE")
	falseWords = strings.Fields("n N no No NO off Off OFF false False FALSE")
)

// plain returns the value that kubectl would send.
func plain(n *document.Node) any {
	switch {
	case n == nil, n.Is(document.Null), isQuantity(n):
		return nil
	case n.Is(document.Object):
		members := map[string]any{}
		for _, member := range n.Children() {
			members[member.Key] = plain(member)
		}
		return members
	case n.Is(document.List):
		items := []any{}
		for _, item := range n.Children() {
			items = append(items, plain(item))
		}
		return items
	case n.Is(document.Number):
		if whole, err := strconv.ParseInt(n.Text, 0, 64); err == nil {
			return whole
		}
		if fraction, err := strconv.ParseFloat(n.Text, 64); err == nil {
			return fraction
		}
	case n.Is(document.Bool), n.Span().End-n.Span().Start == len(n.Text):
		if slices.Contains(trueWords, n.Text) || slices.Contains(falseWords, n.Text) {
			return slices.Contains(trueWords, n.Text)
		}
	}
	return n.Text
}

// isQuantity reports whether n holds amounts. None is judged, and one such as 1e-999999999 takes minutes to parse.
func isQuantity(n *document.Node) bool {
	switch n.Key {
	case "limits", "requests", "overhead", "capacity":
		return n.Is(document.Object)
	case "sizeLimit", "divisor":
		return n.Parent.Key != "data"
	}
	return false
}
