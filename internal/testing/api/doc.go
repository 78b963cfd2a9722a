// Package api holds the tests that pin the public Go API and the direction of imports.
package api
