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
		cause := "a denial is only known to hold from version " + since + ", and this is " + old
		for _, covered := range l.coveredBy(word) {
			status := Status{State: Unknown, Unenforceable: true, Upgrade: since, Cause: cause}
			if word == deny.Override || l.Tools[covered].State == On {
				status.State = On
			}
			l.Tools[covered] = status
		}
	}
}

// coveredBy returns what is denied by the same means as a word.
func (l *loader) coveredBy(word deny.Word) []deny.Word {
	covered := slices.Concat([]deny.Word{word}, l.Offers.Members(word), l.Offers.Unconfirmed[word])
	if word == deny.Web {
		covered = append(covered, l.Offers.Harmless...)
	}
	return covered
}
