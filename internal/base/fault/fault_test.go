package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestInnermostHintWins(t *testing.T) {
	inner := WithHint(fs.ErrNotExist, "create %s", "it")
	err := WithHint(fmt.Errorf("open: %w", inner), "try again")
	if got := Hint(err); got != "create it" {
		t.Errorf("Hint = %q", got)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		t.Error("the cause is lost")
	}
	if WithHint(nil, "unused") != nil {
		t.Error("a hint turned success into an error")
	}
}
