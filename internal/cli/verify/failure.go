package verify

import (
	"fmt"
	"regexp"
	"strings"
)

// A failure is how a step of start-up went wrong.
type failure struct {
	// step is what failed, and how completes it, as in "exits with 1".
	step, how string
	// output is what the step printed.
	output string
}

var (
	escapeCode = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[ -/]*[0-~])`)
	// digits differ between two runs that fail alike, in times and process IDs.
	digits = regexp.MustCompile(`\d+`)
	// refusal matches what sudo, sudo-rs, doas and su print when they give nothing.
	refusal = regexp.MustCompile(`(?m)^(sudo|sudo-rs|doas|su): .*(?i:required|not permitted|not allowed|authentication|setuid|afraid)|` +
		`is not in the sudoers file|is not allowed to (execute|run)|\[sudo[]:].* [Pp]assword`)
	lacksNetwork = regexp.MustCompile(`(?i)(unable|failed|could ?n.t) to (connect|resolve)|could not (connect|resolve)|` +
		`connection (error|failed)|network|EAI_AGAIN|ENOTFOUND|ENETUNREACH|getaddrinfo|fetch failed|error sending request|offline`)
)

// plain returns what a terminal was sent without its escape codes, with a line for each time it was drawn.
func plain(output string) string {
	return strings.ReplaceAll(escapeCode.ReplaceAllString(output, ""), "\r", "\n")
}

func (f *failure) lastLine() string {
	text := strings.TrimSpace(plain(f.output))
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}

func (f *failure) String() string {
	if f.lastLine() == "" {
		return f.step + " " + f.how
	}
	return fmt.Sprintf("%s %s after %.200q", f.step, f.how, f.lastLine())
}

// isLike reports whether two starts came to the same end. Most steps fail with the same status, so their words count too.
func (f *failure) isLike(other *failure) bool {
	return other != nil && f.step == other.step && f.how == other.how &&
		digits.ReplaceAllString(f.lastLine(), "") == digits.ReplaceAllString(other.lastLine(), "")
}

// refusalsIn returns the lines in which a step was refused root. A script may go on after one, with its work undone.
func refusalsIn(output string) (lines []string) {
	for line := range strings.Lines(plain(output)) {
		if refusal.MatchString(line) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}
