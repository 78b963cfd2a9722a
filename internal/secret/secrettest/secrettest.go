// Package secrettest makes up credentials in their real shapes, so that no test file holds one.
package secrettest

import (
	"encoding/pem"
	"math/rand/v2"
)

// Sample returns a made-up credential of a detector's kind. The same seed gives the same one.
func Sample(kind string, seed uint64) string {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	random := rand.New(rand.NewPCG(seed, 1))
	draw := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	switch kind {
	case "anthropic":
		return "sk-ant-api03-" + draw(93) + "AA"
	case "openai":
		return "sk-proj-" + draw(74) + "T3BlbkFJ" + draw(74)
	case "github":
		return "ghp_" + draw(36)
	case "npm":
		return "npm_" + draw(36)
	case "huggingface":
		return "hf_" + draw(34)
	case "gitlab":
		return "glpat-" + draw(20)
	case "private-key":
		block := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte(draw(240))})
		return string(block[:len(block)-1])
	}
	panic("secrettest: unknown kind " + kind)
}
