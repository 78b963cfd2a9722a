//go:build !windows

package spool

import "os"

func create() (*os.File, error) {
	file, err := os.CreateTemp("", "imgharden-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
