package lint

import (
	"cmp"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/internal/secret/shape"
)

// A SecretShape describes a team's own tokens: a prefix, and then a random body. A token has at
// least 20 characters, all of them letters, digits or any of _-+./~.
type SecretShape struct {
	// ID becomes [Secret.Kind]. Title names the token in a message, and defaults to the ID.
	ID, Title string
	Prefix    string
	// Body is a regular expression.
	Body string
}

// AddSecretShape makes every later check in this process find the tokens of a shape, and keep them
// out of its report. Call it before the first check starts.
func AddSecretShape(s SecretShape) error {
	added, err := shape.New(s.ID, cmp.Or(s.Title, s.ID), s.Prefix, s.Body)
	if err != nil {
		return err
	}
	return secret.AddShape(added)
}
