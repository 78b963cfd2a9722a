package agent

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/imgharden/imgharden/internal/agent/deny"
)

var versionNumber = regexp.MustCompile(`^(\d+)\.(\d+)\.(\d+)`)

// numbersOf returns nil for text that is no version.
func numbersOf(version string) (numbers []int) {
	if match := versionNumber.FindStringSubmatch(version); match != nil {
		for _, digits := range match[1:] {
			n, _ := strconv.Atoi(digits) // too many digits give the greatest int
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// olderThan returns the version of an install that is known to precede the given one, or "".
func (p *Policy) olderThan(version string) string {
	for _, install := range p.Installs {
		if numbers := numbersOf(install.Version); numbers != nil && slices.Compare(numbers, numbersOf(version)) < 0 {
			return install.Version
		}
	}
	return ""
}

// heedVersions takes back each denial that an installed version is too old for. No edit can help there.
func (l *loader) heedVersions() {
	for word, since := range l.holdsSince {
		old := l.olderThan(since)
		if old == "" {
			continue
		}
		status := Status{State: Unknown, Unenforceable: true, Upgrade: since}
		status.Cause = "a denial is only known to hold from version " + since + ", and this is " + old
		if word == deny.Override || l.Tools[word].State == On {
			status.State = On
		}
		l.Tools[word] = status
	}
}

// displace marks what the policy denies as displaceable, since the account can put another in its place.
func (l *loader) displace(words ...deny.Word) {
	for _, word := range words {
		if status := l.Tools[word]; status.State == Off {
			l.Tools[word] = Status{State: Displaceable, Cause: status.Cause}
		}
	}
}
