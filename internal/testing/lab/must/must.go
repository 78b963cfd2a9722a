// Package must lets a test set itself up in expressions. An error there is a panic.
package must

// Do panics on an error.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get returns value, and panics on an error.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}
