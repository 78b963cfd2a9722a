package userfile

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/imgharden/imgharden/internal/base/limit"
)

func TestReadsAreBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	if err := os.WriteFile(path, []byte("\xff\xfea\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, read := range []func(string, limit.Set) ([]byte, error){Read, ReadRegular} {
		for _, size := range []int64{4, math.MaxInt64} {
			if data, err := read(path, limit.Set{limit.FileSize: size}); err != nil || string(Text(data)) != "a" {
				t.Errorf("within %d bytes: %q, %v", size, data, err)
			}
		}
		if _, err := read(path, limit.Set{limit.FileSize: 3}); !errors.As(err, new(*limit.Error)) {
			t.Errorf("past the limit: %v", err)
		}
	}
	if _, err := ReadRegular(os.DevNull, nil); err == nil {
		t.Error("a device was read")
	}
}
