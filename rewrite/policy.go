package rewrite

import (
	"context"
	"errors"
)

func validatePolicies(policies []Policy) error {
	if len(policies) > 0 {
		return errors.ErrUnsupported
	}
	return nil
}

// installPolicies puts each of Options.Policies in place, through [repair.request].
func (r *repair) installPolicies(context.Context) error { return nil }
