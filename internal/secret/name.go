package secret

import (
	"bytes"
	"slices"
	"strings"
)

// A meaning is what a variable's name says about its value.
type meaning uint8

const (
	harmless meaning = iota
	// vague names, such as "key", mean a secret only in a login file.
	vague
	tokenName
	passwordName
	headerName
	awsSecretName
)

var meanings = func() map[string]meaning {
	all := map[string]meaning{}
	for m, words := range map[meaning]string{
		vague: "key access refresh",
		tokenName: "token tokens secret secrets apikey apitoken authtoken accesstoken secretkey accesskey accountkey privatekey " +
			"authkey clientsecret identitytoken registrytoken credential credentials pat",
		passwordName: "password passwd passphrase pass pwd pw auth authident pgpassword sshpass rootpw",
		headerName:   "authorization",
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] = m
		}
	}
	return all
}()

var (
	// keyKinds make a secret of the word "key".
	keyKinds = strings.Fields("api access secret private auth license licence encryption master signing account subscription admin service app")
	// publicWords take it back, wherever they are in the name.
	publicWords = strings.Fields("public pub publishable gpg pgp apt repo anon site next page pagination continuation sync cache " +
		"idempotency partition hashed encrypted fake mock dummy example")
	// A secret's name can go on with these. Any other word makes it the name of something about the secret.
	qualifiers = strings.Fields("b64 base64 base value data json hex string raw prod production dev staging live test ro rw old new default ci")
)

// bundlerHost matches the setting that holds the login for a gem server: its name, with __ for each dot.
var bundlerHost = lazyPattern(`__(COM|ORG|NET|IO|DEV|APP|CLOUD|CORP|INTERNAL|LOCAL|AI|CO|DE|EU|FR|JP|SH|UK|US)$`)

// meaningOf reads a name in any case convention.
func meaningOf(name []byte) meaning {
	if hasAt(name, 0, "BUNDLE_") && bundlerHost().Match(name) && !hasAt(name, 0, "BUNDLE_MIRROR__") {
		return passwordName
	}
	words := splitWords(name)
	for len(words) > 1 && (slices.Contains(qualifiers, words[len(words)-1]) || isDigit(words[len(words)-1][0])) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return harmless
	}
	last := words[len(words)-1]
	before := words[:len(words)-1]
	m := meanings[last]
	if i := slices.IndexFunc(before, func(w string) bool { return w == "token" || w == "password" }); m == harmless && i >= 0 &&
		i == len(before)-1 && isEnvName(name) && !slices.Contains(attributes, last) {
		m = meanings[before[i]] // such as GITHUB_TOKEN_WORK
	}
	switch {
	case m == harmless, slices.ContainsFunc(before, func(w string) bool { return slices.Contains(publicWords, w) }):
		return harmless
	case last == "pwd" && len(before) == 0 && isEnvName(name):
		return harmless
	case last != "key" || len(before) == 0:
		return m
	case strings.HasSuffix(strings.Join(before, " "), "secret access"), strings.Join(before, " ") == "aws secret":
		return awsSecretName
	case slices.Contains(keyKinds, before[len(before)-1]), isEnvName(name):
		return tokenName
	}
	return vague
}

var attributes = strings.Fields("file path dir url uri endpoint id name type hash sha sha256 md5 checksum digest fingerprint salt " +
	"header prefix regex pattern expiry expires ttl arn cmd command version address")

func isEnvName(name []byte) bool { return !bytes.ContainsAny(name, lowercase) }

// splitWords splits at punctuation, where a capital follows a small letter, and around numbers at a word's end.
func splitWords(name []byte) []string {
	folded := strings.ToLower(string(name))
	if len(folded) != len(name) {
		return nil
	}
	var words []string
	start := 0
	for i := 0; i <= len(name); i++ {
		c := byteAt(name, i)
		before := byteAt(name, i-1)
		if alphanumeric[c] && (!isUpper(c) || !isLower(before) && (!isUpper(before) || !isLower(byteAt(name, i+1)))) {
			continue
		}
		if word := folded[start:i]; word != "" {
			if stem := strings.TrimRight(word, digits); meanings[stem] != harmless {
				word = stem
			}
			words = append(words, word)
		}
		start = i
		if !alphanumeric[c] {
			start++
		}
	}
	return words
}
