// Package conformance holds the tests that compare what imgharden says with what the real programs
// do. They run in the containers of package lab.
package conformance
