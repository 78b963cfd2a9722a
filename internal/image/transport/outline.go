package transport

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/image/oci"
)

// An outline is what may be remembered of an image whose config holds a secret. It lacks every text that the
// engine can supply, and the config's digest, against which a guess at a password could be tried.
type outline struct {
	// Manifest is cut at that digest.
	Manifest []string
	// Config is cut at each such text, and Texts says which of the engine's stands there.
	Config []string
	Texts  []int
}

const outlineOf = "outline of "

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func literalOf(text string) string {
	literal, _ := json.Marshal(text) // A string always encodes.
	return string(literal)
}

func newOutline(manifest, config []byte, texts []string) outline {
	known := map[string]int{}
	for i, text := range texts {
		known[literalOf(text)] = i
	}
	o := outline{Manifest: strings.Split(string(manifest), oci.Digest(config).Hex)}
	done := 0
	for _, at := range jsonString.FindAllIndex(config, -1) {
		if i, ok := known[string(config[at[0]:at[1]])]; ok {
			o.Config = append(o.Config, string(config[done:at[0]]))
			o.Texts = append(o.Texts, i)
			done = at[1]
		}
	}
	o.Config = append(o.Config, string(config[done:]))
	return o
}

// fill returns the manifest and the config, or nothing unless id is the digest of one of them.
func (o outline) fill(texts []string, id string) (manifest, config []byte) {
	var text bytes.Buffer
	for i, part := range o.Config {
		text.WriteString(part)
		if i < len(o.Texts) && o.Texts[i] < len(texts) {
			text.WriteString(literalOf(texts[o.Texts[i]]))
		}
	}
	config = text.Bytes()
	manifest = []byte(strings.Join(o.Manifest, oci.Digest(config).Hex))
	if oci.Digest(config).String() != id && oci.Digest(manifest).String() != id {
		return nil, nil
	}
	return manifest, config
}
