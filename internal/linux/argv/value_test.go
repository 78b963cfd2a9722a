package argv

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

var anyValue = rapid.Custom(func(t *rapid.T) Value {
	v := Value{
		Origin: Origin(rapid.IntRange(int(FromLaunch), int(FromAgent)).Draw(t, "origin")),
		Shape:  Shape(rapid.IntRange(int(AnyText), int(Plain)).Draw(t, "shape")),
	}
	return v.Part(rapid.StringMatching(`[a/. \x00-]{0,4}`).Draw(t, "text"))
})

func TestCombiningValuesGainsNoTrust(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(anyValue, 1, 4).Draw(t, "parts")
		for _, whole := range []Value{Join(parts, ""), Blur(parts...), Literal("/").Inside(Join(parts, "/"))} {
			for _, part := range parts {
				gains := whole.Trusted() && !part.Trusted() || !whole.Chosen() && part.Chosen()
				if gains || !part.Known() && whole.Shape > part.Shape {
					t.Fatalf("%#v is made of %#v", whole, part)
				}
			}
		}
	})
}

func TestAPathThatIsLostIsNotTheLaunches(t *testing.T) {
	for _, text := range []string{"/home/agent", "agent", ".", "*", "~", "{}"} {
		if Blur(Literal(text), Launched).Trusted() {
			t.Errorf("what is made of %q is trusted", text)
		}
	}
}
