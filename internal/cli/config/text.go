package config

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
)

// readText returns a file as UTF-8 without a byte order mark.
func readText(path string, maxSize int64) ([]byte, error) {
	data, err := userfile.Read(path, limit.Set{limit.FileSize: maxSize})
	if _, ok := errors.AsType[*limit.Error](err); ok { // No flag raises this limit.
		return nil, fmt.Errorf("%s is larger than %s", path, limit.FileSize.Format(maxSize))
	}
	if err != nil {
		return nil, err
	}
	if order, ok := utf16Order(data); ok {
		data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		// Guessing the code page could change a path, and with it what is protected.
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fault.WithHint(fmt.Errorf("%s:%d: this is not UTF-8 text", path, i+1), "save the file as UTF-8")
		}
	}
	return bytes.TrimLeft(data, "\ufeff"), nil
}

// utf16Order recognises what PowerShell's > writes, by its mark or by the zero in its first character.
func utf16Order(data []byte) (order unicode.Endianness, ok bool) {
	switch {
	case len(data) < 2:
		return order, false
	case data[0] == 0xff && data[1] == 0xfe, data[1] == 0:
		return unicode.LittleEndian, true
	default:
		return unicode.BigEndian, data[0] == 0xfe && data[1] == 0xff || data[0] == 0
	}
}
