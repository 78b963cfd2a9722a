// Package cluster holds the tests that run in the real Kubernetes of package lab: that a verdict is what
// the pod shows, that the pods of the sandbox command hold, and that the released image does its job.
//
// They share one build of the command and one image, since each import takes seconds.
package cluster
