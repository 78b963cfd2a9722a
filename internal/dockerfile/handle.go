package dockerfile

// A Handle lets a public type carry a [File] without showing it: embed it under an unexported alias.
type Handle struct{ held *File }

func (h *Handle) handle() *Handle { return h }

type holder interface{ handle() *Handle }

// FileOf returns the file in a value that embeds a [Handle], such as a *lint.Dockerfile.
func FileOf(h holder) *File { return h.handle().held }

// SetFile puts a file in such a value.
func SetFile(h holder, f *File) { h.handle().held = f }
