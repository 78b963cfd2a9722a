package account

import (
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-crypt/x/crypt"
	"github.com/go-crypt/x/yescrypt"
	"golang.org/x/crypto/bcrypt"
)

// Costs are estimated from a hash's parameters and never measured, so that a verdict is the same on
// every machine.
const (
	maxGuessCost = 700 * time.Millisecond
	maxFileCost  = 30 * time.Second
	maxMemory    = 64 << 20
	// maxGuessLength bounds SHA-crypt, whose cost grows with the password.
	maxGuessLength = 128

	cryptAlphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

var (
	md5Hash      = regexp.MustCompile(`^\$1\$([^$]{0,8})\$([./\w]{22})$`)
	shaHash      = regexp.MustCompile(`^\$([56])\$(?:rounds=(\d+)\$)?([^$]{0,16})\$([./\w]+)$`)
	bcryptHash   = regexp.MustCompile(`^\$2[abxy]\$(\d\d)\$[./\w]{53}$`)
	yescryptHash = regexp.MustCompile(`^\$y\$j([./0-9A-Za-z])([./0-9A-Za-z])\$[./0-9A-Za-z]*\$[./0-9A-Za-z]{43}$`)
	// otherHash matches DES in its three forms, and any modular hash.
	otherHash = regexp.MustCompile(`^(?:[./0-9A-Za-z]{13}(?:[./0-9A-Za-z]{11})*|_[./0-9A-Za-z]{19}|\$\w+[$,].+)$`)

	// memoryHard lets one yescrypt run at a time, however many images are being checked.
	memoryHard sync.Mutex
)

// A guess is some passwords, with the verdict for a hash of one of them.
type guess struct {
	verdict   verdict
	passwords []string
}

// A cracker tries guesses against the hashes of one file. The zero value tries none.
type cracker struct{ left time.Duration }

func (c *cracker) try(text string, guesses []guess) verdict {
	v, known := verifierOf(text)
	switch {
	case !known && otherHash.MatchString(text):
		return unknownScheme
	case !known:
		return locked // crypt can never return it
	}
	result := strong
	for _, g := range guesses {
		for _, password := range g.passwords {
			if v.cost > min(c.left, maxGuessCost) {
				return tooCostly
			}
			if len(password) > maxGuessLength {
				result = tooCostly
				continue
			}
			c.left -= v.cost
			if fits, err := v.fits([]byte(password)); err != nil {
				return unknownScheme
			} else if fits {
				return g.verdict
			}
		}
	}
	return result
}

type verifier struct {
	cost time.Duration
	fits func(password []byte) (bool, error)
}

var unaffordable = verifier{cost: maxGuessCost + 1}

func verifierOf(text string) (verifier, bool) {
	if m := md5Hash.FindStringSubmatch(text); m != nil {
		return verifier{time.Millisecond, func(password []byte) (bool, error) {
			return string(crypt.KeyMD5Crypt(password, []byte(m[1]))) == m[2], nil
		}}, true
	}
	if m := shaHash.FindStringSubmatch(text); m != nil {
		return shaVerifier(map[string]func() hash.Hash{"5": sha256.New, "6": sha512.New}[m[1]], m[2], m[3], m[4]), true
	}
	if m := bcryptHash.FindStringSubmatch(text); m != nil {
		return bcryptVerifier(text, m[1]), true
	}
	if m := yescryptHash.FindStringSubmatch(text); m != nil {
		return yescryptVerifier(text, strings.Index(cryptAlphabet, m[1])+1, strings.Index(cryptAlphabet, m[2])+1), true
	}
	return verifier{}, false
}

func shaVerifier(digest func() hash.Hash, roundsText, salt, key string) verifier {
	const defaultRounds, minRounds = 5000, 1000
	rounds := int64(defaultRounds)
	if roundsText != "" {
		rounds, _ = strconv.ParseInt(roundsText, 10, 32) // too many digits give the maximum
		rounds = max(rounds, minRounds)
	}
	return verifier{time.Duration(rounds) * time.Microsecond, func(password []byte) (bool, error) {
		return string(crypt.KeySHACrypt(digest, password, []byte(salt), int(rounds))) == key, nil
	}}
}

func bcryptVerifier(text, exponentText string) verifier {
	exponent, _ := strconv.Atoi(exponentText)
	if exponent > bcrypt.MaxCost {
		return unaffordable
	}
	return verifier{70 * time.Microsecond << exponent, func(password []byte) (bool, error) {
		err := bcrypt.CompareHashAndPassword([]byte(text), password)
		if err == bcrypt.ErrMismatchedHashAndPassword { //nolint:errorlint // it is returned bare
			return false, nil
		}
		return err == nil, err
	}}
}

func yescryptVerifier(text string, logBlocks, blockSize int) verifier {
	const perMebibyte = 3 * time.Millisecond
	memory := int64(128*blockSize) << min(logBlocks, 32)
	if memory > maxMemory {
		return unaffordable
	}
	return verifier{perMebibyte * time.Duration(memory>>20+1), func(password []byte) (bool, error) {
		memoryHard.Lock()
		defer memoryHard.Unlock()
		computed, err := yescrypt.Hash(password, []byte(text))
		if memory > maxMemory/4 {
			runtime.GC() // or the next guess would hold a second table
		}
		return string(computed) == text, err
	}}
}
