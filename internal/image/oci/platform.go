package oci

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
)

var platformSyntax = regexp.MustCompile(`^[\w.-]+(/[\w.-]+){0,2}$`)

// ParsePlatform reads OS/ARCH[/VARIANT], or a lone architecture, which means Linux.
func ParsePlatform(text string) (*v1.Platform, error) {
	parts := strings.Split(strings.ToLower(text), "/")
	if !platformSyntax.MatchString(text) || len(parts) == 1 && parts[0] == "linux" {
		return nil, fault.WithHint(fmt.Errorf("%q is not a platform", text), "write it like linux/amd64 or linux/arm/v7")
	}
	if len(parts) == 1 {
		parts = []string{"linux", parts[0]}
	}
	parts = append(parts, "")
	return new(normalise(v1.Platform{OS: parts[0], Architecture: parts[1], Variant: parts[2]})), nil
}

// normalise gives each platform one spelling, the one that engines use.
func normalise(p v1.Platform) v1.Platform {
	arch := strings.ToLower(p.Architecture)
	variant := strings.ToLower(p.Variant)
	if variant != "" && variant[0] >= '0' && variant[0] <= '9' {
		variant = "v" + variant
	}
	switch arch {
	case "x86_64", "x86-64":
		arch = "amd64"
	case "aarch64":
		arch = "arm64"
	case "i386", "i686":
		arch = "386"
	case "armhf", "armv7l":
		arch = "arm"
		variant = "v7"
	case "armel", "armv6l":
		arch = "arm"
		variant = "v6"
	}
	if variant == baseVariant[arch] && arch != "arm" || arch == "arm64" && variant == "v8.0" {
		variant = ""
	}
	return v1.Platform{OS: strings.ToLower(p.OS), Architecture: arch, Variant: variant}
}

// baseVariant is what an architecture means when no variant is given.
var baseVariant = map[string]string{"amd64": "v1", "arm64": "v8", "arm": "v7"}

func variantOf(p v1.Platform) string { return cmp.Or(p.Variant, baseVariant[p.Architecture]) }

// fits says whether an image for have answers a request for want. Both are normalised. What an
// image leaves unstated fits anything, because an engine would run it.
func fits(have, want v1.Platform) bool {
	return cmp.Or(have.OS, want.OS) == want.OS &&
		cmp.Or(have.Architecture, want.Architecture) == want.Architecture &&
		(want.Variant == "" || have.Architecture == "" || variantOf(have) == want.Variant)
}
