//go:build !unix

package layer

import "io/fs"

// ownedByUser trusts the access list of the user's profile directory.
func ownedByUser(fs.FileInfo) bool { return true }
