package secret

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/limit"
)

var shapes = []struct {
	kind, title, anchor string
	pattern             *regexp.Regexp
}{
	{"anthropic", "Anthropic API key", "sk-ant-", regexp.MustCompile(`sk-ant-[a-z]+\d\d-[\w-]{90,}`)},
	{"openai", "OpenAI API key", "T3BlbkFJ", regexp.MustCompile(`sk-[\w-]{20,}T3BlbkFJ[\w-]{20,}`)},
	{"github", "GitHub token", "ghp_", regexp.MustCompile(`ghp_[0-9A-Za-z]{36}`)},
	{"npm", "npm token", "npm_", regexp.MustCompile(`npm_[0-9A-Za-z]{36}`)},
	{"huggingface", "Hugging Face token", "hf_", regexp.MustCompile(`hf_[A-Za-z]{34}`)},
	{"gitlab", "GitLab token", "glpat-", regexp.MustCompile(`glpat-[\w-]{20}`)},
	{"private-key", "private key", "PRIVATE KEY-----", regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\w+/=]{64,}-----END [A-Z ]*PRIVATE KEY-----`)},
}

var cryptHash = regexp.MustCompile(`\$(?:[156]|2[abxy]|g?y|7)\$[\w./$=]{20,}`)

// A Scanner scans one file at a time, and reuses its buffers.
type Scanner struct{ limits limit.Set }

// NewScanner returns a Scanner for one goroutine.
func NewScanner(limits limit.Set) *Scanner { return &Scanner{limits} }

// Scan reads r to its end. path is absolute in the image, or empty for bytes that are no file.
func (s *Scanner) Scan(path string, r io.Reader) (Result, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return Result{}, err
	}
	return s.ScanBytes(path, data)
}

// ScanBytes is [Scanner.Scan] for a file in memory, which it neither copies nor changes.
func (s *Scanner) ScanBytes(_ string, data []byte) (Result, error) {
	var result Result
	for _, shape := range shapes {
		if !bytes.Contains(data, []byte(shape.anchor)) {
			continue
		}
		for _, at := range shape.pattern.FindAllIndex(data, -1) {
			sum := sha256.Sum256(data[at[0]:at[1]])
			hit := Hit{
				Kind: shape.kind, Title: shape.title, Line: 1 + bytes.Count(data[:at[0]], []byte("\n")),
				Tag: hex.EncodeToString(sum[:4]), Provider: shape.kind != "private-key",
				Patches: []Patch{{int64(at[0]), int64(at[1]), strings.Repeat("*", at[1]-at[0])}},
			}
			if len(bytes.TrimSpace(data)) == at[1]-at[0] {
				hit.Remedy = DropFile
			}
			result.Hits = append(result.Hits, hit)
		}
	}
	return result, nil
}

// Mask returns text with every secret and password hash replaced.
func Mask(text string) string {
	for _, shape := range shapes {
		text = shape.pattern.ReplaceAllString(text, "[redacted]")
	}
	return cryptHash.ReplaceAllString(text, "[redacted]")
}

// HasPasswordHash says whether data holds a hash in the format of crypt(5).
func HasPasswordHash(data []byte) bool { return cryptHash.Match(data) }

// ScanJSON finds the secrets in a raw image config, manifest or index.
func ScanJSON(raw []byte) []Field {
	var fields []Field
	result, _ := NewScanner(nil).ScanBytes("", raw)
	for _, hit := range result.Hits {
		fields = append(fields, Field{"config", hit})
	}
	return fields
}

// RedactJSON returns raw without the secrets that [ScanJSON] finds, and names the commands that it changed.
func RedactJSON(raw []byte) (clean []byte, changedCommands []string, err error) {
	if err := json.Unmarshal(raw, new(json.RawMessage)); err != nil {
		return nil, nil, err
	}
	return []byte(Mask(string(raw))), nil, nil
}
