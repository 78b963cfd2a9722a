package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
)

// listFlags let several runs share a long list of targets.
type listFlags struct {
	lists []string
	shard string
}

func (f *listFlags) addListFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.lists, "targets-from", nil, "a `FILE` with one target on each line, or -")
	cmd.Flags().StringVar(&f.shard, "shard", "", "check only part I of N of the targets, as `I/N`; I starts at 0")
}

// withListed returns the arguments and the targets of all lists, each once.
func (f *listFlags) withListed(cmd *cobra.Command, names []string, limits limit.Set) ([]string, error) {
	for _, list := range f.lists {
		listed, err := userfile.Await(cmd.Context(), func() ([]string, error) {
			return readList(list, cmd.InOrStdin(), limits)
		})
		if err != nil {
			return nil, fmt.Errorf("--targets-from %s: %w", list, err)
		}
		names = slices.Concat(names, listed)
	}
	if slices.Contains(f.lists, "-") && slices.Contains(names, "-") {
		return nil, fault.WithHint(errors.New("standard input cannot be both the list and a target"),
			"save one of them to a file")
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	}), nil
}

func readList(name string, stdin io.Reader, limits limit.Set) (names []string, err error) {
	var content []byte
	if name == "-" {
		content, err = userfile.ReadStream(stdin, limits)
	} else {
		content, err = userfile.Read(name, limits)
	}
	if err == nil {
		names, err = parseList(content)
	}
	if err != nil && fault.Hint(err) == "" {
		err = fault.WithHint(err, "give a text file with one target on each line")
	}
	return names, err
}

// A comment starts a line or follows a blank, so that a path can hold a #.
var listComment = regexp.MustCompile(`(^|\s)#.*`)

// parseList refuses an empty list, which a job whose input got lost would take for a pass.
func parseList(content []byte) (names []string, err error) {
	text := userfile.Text(content)
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it is not text")
	}
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if name := strings.TrimSpace(listComment.ReplaceAllString(line, "")); name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("it names no target")
	}
	return names, nil
}

// A shard is one of count parts of a list. Its index starts at 0, as that of an Indexed Job does.
type shard struct{ index, count int }

func parseShard(text string) (shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	switch {
	case indexErr != nil || countErr != nil || count < 1:
		return shard{}, fault.WithHint(fmt.Errorf("--shard %q is not a part and a number of parts", text),
			"write it like --shard 0/4, for the first of four")
	case index < 0 || index >= count:
		return shard{}, fault.WithHint(fmt.Errorf("--shard %s: there is no such part", text),
			"the first is 0/%d, and the last %d/%[1]d", count, count-1)
	}
	return shard{index, count}, nil
}

// of deals the names out in sorted order, so that runs agree even if their lists are ordered differently.
func (s shard) of(names []string) (own []string) {
	for i, name := range slices.Sorted(slices.Values(names)) {
		if i%s.count == s.index {
			own = append(own, name)
		}
	}
	return own
}

// note keeps the report of a part from being read as that of the whole list.
func (s shard) note(own, all int) string {
	if own == 0 {
		return fmt.Sprintf("shard %d/%d is empty, since there are more shards than targets", s.index, s.count)
	}
	return fmt.Sprintf("shard %d/%d has %d of the %d targets", s.index, s.count, own, all)
}
