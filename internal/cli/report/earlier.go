package report

import "regexp"

// ownWords matches what each format always holds.
var ownWords = regexp.MustCompile(`"fail_on"|"name": ?"imgharden"|<testsuites|(?m)^\W*(imgharden\W+)?(Passed|Failed|Not finished)\b`)

// IsReport reports whether a file is one that [Write] made.
func IsReport(content []byte) bool { return ownWords.Match(content) }
