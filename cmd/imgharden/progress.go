package main

import (
	"io"
	"os"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// progress draws a bar per layer on a terminal. What is written to it appears above the bars.
type progress struct {
	out  io.Writer
	mu   sync.Mutex
	view *mpb.Progress // nil while there are no bars
	bars []*mpb.Bar
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

func (p *progress) layer(digest v1.Hash, size int64) func(int) {
	const worthABar = 1 << 20
	if size < worthABar || !isTerminal(p.out) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.view == nil {
		p.view = mpb.New(mpb.WithOutput(p.out), mpb.WithWidth(40))
	}
	bar := p.view.AddBar(size, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name("layer "+digest.Hex[:12]+" ")),
		mpb.AppendDecorators(decor.CountersKiloByte("% .0f / % .0f")))
	p.bars = append(p.bars, bar)
	return bar.IncrBy
}

func (p *progress) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.view != nil {
		return p.view.Write(text)
	}
	return p.out.Write(text)
}

// clear takes the bars off the screen, finished or not.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.view == nil {
		return
	}
	for _, bar := range p.bars {
		bar.Abort(true)
	}
	p.view.Wait()
	p.view = nil
	p.bars = nil
}
