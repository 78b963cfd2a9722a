package secret

import (
	"crypto/sha256"
	"encoding/hex"
)

// published names the programs that ship a credential to all their users, by the first 8 bytes of
// its SHA-256. For a private key that is the hash of its base64, without the line breaks.
var published = tableOf(map[string]string{
	"Gemini CLI":       "6a5f78b8b99dd402",
	"Google Cloud CLI": "a73b3ad3b416d981 6189b36d964849f3 b3f19cc85129501b",
	"GnuTLS": `bf552d2ff30b20f0 cadf1e62661d5d21 6d03bbf47115fad0 30db3ea6d728b88c 518a21fe5a8a54f8 c780c483da21d367
		0abce0c5fd3b863e 24a2416c5abbb673 9ab6db67523ba607 f287c70b1db074fe`,
	"Go":    "defcda422e024b45 14a5babca2173405 06b3a64a622e1d3f",
	"gRPC":  "f7a56b7565bd1c26 41ef371e8721eb9c f5ec12fdba70bcf7 f314732ecd4f6806 3e3a55ce585337b3 58691c908ef3def8 f9eeb66c490c73f2",
	"moto":  "4f4a329560994b76 4c55fa7e2a68d89a",
	"ssh2":  "0739020d3a2d8f66",
	"Netty": "1bb2a9feb770febe",
})

// identified gives an identity the hash of its value, and lowers one that everybody has.
func identified(id identity, value []byte) identity {
	id.sum = sha256.Sum256(value)
	if program, ok := published[hex.EncodeToString(id.sum[:8])]; ok {
		id.low = "published as a part of " + program
		id.provider = false
	}
	return id
}
