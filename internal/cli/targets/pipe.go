package targets

import (
	"bufio"
	"io"
	"io/fs"
	"os"

	"golang.org/x/term"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/launch/kube"
)

const stdin = "-"

// A pipe is standard input, or a path such as the shell gives for <(COMMAND). It can be read only
// once, so what was read to tell its kind is kept.
type pipe struct {
	// archive is the whole stream, unless that held manifests. They are then read, with err as the outcome.
	archive   io.Reader
	manifests []byte
	err       error
}

func (p *pipe) holdsManifests() bool { return p != nil && p.archive == nil }

// pipeNamed returns nil for an argument that is no pipe, or that [Checker.Together] has not seen.
func (c Checker) pipeNamed(name string) *pipe {
	if c.memo == nil {
		return nil
	}
	return c.memo.pipes[name]
}

// openPipe returns nil for anything else.
func openPipe(name string, o transport.Options) (*pipe, error) {
	stream := o.Stdin
	if name != stdin {
		if info, err := os.Stat(name); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
			return nil, err
		}
		file, err := os.Open(name) // Like standard input, it stays open for the whole run.
		if err != nil {
			return nil, err
		}
		stream = file
	}
	file, isFile := stream.(*os.File)
	if stream == nil || isFile && term.IsTerminal(int(file.Fd())) {
		return nil, nil
	}
	const headSize = 64 << 10
	var head []byte
	if isFile { // An archive in a file that can seek is read in place.
		head, _ = io.ReadAll(io.NewSectionReader(file, 0, headSize))
	}
	if len(head) == 0 {
		buffered := bufio.NewReaderSize(stream, headSize)
		head, _ = buffered.Peek(headSize)
		stream = buffered
	}
	if !kube.IsManifest(head) {
		return &pipe{archive: stream}, nil
	}
	content, err := userfile.ReadStream(stream, o.Limits)
	return &pipe{manifests: content, err: err}, nil
}
