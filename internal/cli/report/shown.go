package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/secret"
)

// A shownFile says which lines of one of the user's files may appear in a report.
type shownFile struct {
	lines []string
	// public holds the lines that a scan of the whole file leaves as they are. The middle of a key is not among them.
	public map[string]bool
}

func newShownFile(text string) shownFile {
	f := shownFile{lines: slices.Collect(strings.Lines(text)), public: map[string]bool{}}
	for line := range strings.Lines(secret.Mask(text)) {
		f.public[line] = true
	}
	return f
}

const valuesKey = `(?i)\b(\w*env(ironment)?|\w*command|entrypoint|args|labels|annotations)"? ?:`

var (
	// plainLine matches the lines that have no room for a password.
	plainLine = regexp.MustCompile(`^(` + strings.Join([]string{
		// Brackets, and a key without a value.
		`[-\[\]{},]*`,
		`(- )?"?[\w./@-]+"? ?: *(&[\w-]+|[\[\]{} ]*),?`,
		// A setting whose value is a name, a path or a switch.
		`(- )?"?[\w.-]+"? ?: *(true|false),?`,
		`(- )?"?(image|name|user|(remote|container)User|runAs(User|Group)|service|build|context|dockerfile|restart|pid|ipc|uts|network_mode|` +
			`working_dir|workspaceFolder|type|source|target|path|mountPath|kind|apiVersion|namespace|cap_add|cap_drop|capAdd|add|drop|<<)"? ?:` +
			` *[-\w\s./:*${}\[\]"',]*`,
		// A mount or a capability in a list.
		`(- )?["']?([\w.~${}/-]+:/[\w.${}/-]*(:[a-zA-Z,]+)?|[A-Z]+_[A-Z_]+|ALL)["']?,?`,
		// Instructions, commands and comments that are made of words and paths alone.
		`(?i:FROM|USER|WORKDIR|COPY|EXPOSE|VOLUME) [-\w\s./:=@*${}\[\]"',]*`,
		`(RUN|CMD|ENTRYPOINT|&&|#!?|exec|set|cd|mkdir|chown|chmod|fi|done|else|then|do|esac)([\s"\[][-a-zA-Z\s./&;,"$@{}+\]\[]*)?\\?`,
	}, "|") + `)$`)
	// hintsAtSecret matches the words that stand near a password, and the flags that take one.
	hintsAtSecret = regexp.MustCompile(`(?i)pass|(\b|_)pwd?(\b|_)|secret|token|credential|_key|apikey|auth([^o]|oriz|$)|login|\s-p\S|` +
		`\b(mysql|mariadb|redis-cli|curl|mongo|mongosh|wget|useradd|usermod)\b.*\s-p\s|\b(redis-cli|curl)\b.*\s(-[au]|--user)\b`)
	// onlyLooksSo matches the harmless words among those.
	onlyLooksSo = regexp.MustCompile(`NOPASSWD|permit nopass|/etc/passwd|gpasswd|nologin|--disabled-(password|login)|[bB]ypass|automountServiceAccountToken|\$\{?PWD|` +
		`\$\(pwd( -P)?\)|\s-(print[0f]?|perm|path|prune)\s`)
	// onlyHandlesFiles matches commands that take no password, whatever their files are called.
	onlyHandlesFiles = regexp.MustCompile(`^(\s*(cp|mv|ln|rm|chmod|chown|chgrp|mkdir|touch|cat|\[) ([-\w\s./:$"'{}*~+,>)\]]|<<-?['"]?[A-Z]+)+(&&|\|\||$))+$`)
	// helperCall matches what a repair puts before a command or a file.
	helperCall = regexp.MustCompile(`(\$\()?` + shell.NoFollowPath + ` [\w.-]+ `)
	// holdsValues matches what gives a variable or a command its values, in a shell or within one line of YAML or JSON.
	holdsValues = regexp.MustCompile(`\b[A-Z][A-Z\d_]*=["']?[^\s("'$/]|"(-e|--env)["=]|\becho ["']?[^\s"'$]+["']? *[>|]|` + valuesKey)
	// opensValues matches a key below which the values follow.
	opensValues = regexp.MustCompile(valuesKey)
	// longWord matches what may be a password wherever it stands, and is no part of a path.
	longWord = regexp.MustCompile(`(?:^|[\s"'=:,])([^\s"'=:,/$]{8,})`)
)

func isSuspect(line string) bool {
	isHinted := hintsAtSecret.MatchString(onlyLooksSo.ReplaceAllString(line, " ")) &&
		!onlyHandlesFiles.MatchString(helperCall.ReplaceAllString(line, ""))
	return isHinted || secret.Mask(line) != line || hasMixedWord(line)
}

// hasMixedWord looks for what most rules for passwords ask: both cases, and a digit.
func hasMixedWord(line string) bool {
	return slices.ContainsFunc(longWord.FindAllStringSubmatch(line, -1), func(match []string) bool {
		word := match[1]
		return strings.ToLower(word) != word && strings.ToUpper(word) != word && strings.ContainsAny(word, "0123456789")
	})
}

// isAmongValues reports whether a line stands right below a key such as environment, whatever its own key is.
func (f shownFile) isAmongValues(i int) bool {
	const longestBlock = 200
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	for _, above := range slices.Backward(f.lines[max(0, i-longestBlock):i]) {
		if strings.TrimSpace(above) != "" && indent(above) < indent(f.lines[i]) {
			return opensValues.MatchString(above)
		}
	}
	return false
}

// isPlain reports whether a line may be shown although it does not change.
func (f shownFile) isPlain(i int) bool {
	line := f.lines[i]
	if !f.public[line] || !plainLine.MatchString(strings.TrimSpace(line)) {
		return false
	}
	return !f.isAmongValues(i) && !slices.ContainsFunc(f.leadingTo(i), isSuspect)
}

// leadingTo returns a line with those before it that may say what it is: the one above, and the rest of its command.
func (f shownFile) leadingTo(i int) []string {
	const longestCommand = 20
	start := max(0, i-1)
	for start > max(0, i-longestCommand) && continues(f.lines[start]) && continues(f.lines[start-1]) {
		start--
	}
	return f.lines[start : i+1]
}

func continues(line string) bool { return strings.HasSuffix(strings.TrimSpace(line), `\`) }

// change returns the lines that a hunk removes and adds, without their values if they may hold a password.
func (f shownFile) change(h hunk) (removed, added []string, masked bool) {
	removed = f.lines[h.start:h.end]
	if f.hidesChange(h) {
		return mapped(removed, withoutValues), mapped(h.added, withoutValues), true
	}
	return removed, h.added, false
}

// hidesChange reports whether the lines of a change may hold a password.
func (f shownFile) hidesChange(h hunk) bool {
	for i := h.start; i < h.end; i++ {
		line := f.lines[i]
		// A command that runs over several lines may have a password in one, and the word for it in the next.
		inCommand := i > 0 && continues(f.lines[i-1]) && isSuspect(f.lines[i-1]) ||
			i+1 < len(f.lines) && continues(line) && isSuspect(f.lines[i+1])
		afterFlag := i > 0 && strings.HasSuffix(strings.TrimSpace(f.lines[i-1]), `"-e",`)
		if !f.public[line] || isSuspect(line) || inCommand || afterFlag || holdsValues.MatchString(strings.ReplaceAll(line, "ALL=", "")) {
			return true
		}
	}
	return slices.ContainsFunc(h.added, isSuspect)
}

var (
	// token matches a word with the sign that shows it to be a key.
	token = regexp.MustCompile(`(?:^|[\s\[{,])["']?[\w.-]+["']?(?::(?:\s|$)|=)|"[\w.-]+":|[^\s"',\[\]{}]+`)
	// harmlessToken matches a key, an operator, the name of a variable, and the words that the edits are about.
	harmlessToken = regexp.MustCompile(`^((?s:[\s\[{,].*)|["']?[\w.-]+["']?(:\s?|=)|-|-[a-zA-Z]{1,2}|&&|\|\|?|>>?|;|\\|true|false|RUN|COPY|ENV|USER|` +
		`echo|printf|sed|chpasswd|passwd|useradd|usermod|chmod|chown|sudo|docker|host|SYS_[A-Z]+|/etc/[a-z./]+|` +
		`\$[A-Z_]+(:\$[A-Z_]+)?|(\$\()?/usr/sbin/imgharden-[a-z-]+|--print|gosu|runuser)$`)
)

// withoutValues leaves of a line what shows its form.
func withoutValues(line string) string {
	return token.ReplaceAllStringFunc(line, func(word string) string {
		// The end of a key in base64 looks like an assignment.
		padded := strings.HasSuffix(word, "=") && strings.ToUpper(word) != word && !strings.HasPrefix(strings.TrimLeft(word, " \t[{,\"'"), "-")
		if harmlessToken.MatchString(word) && !padded && secret.Mask(word) == word {
			return word
		}
		return word[:len(word)-len(strings.TrimLeft(word, " \t"))] + "****"
	})
}
