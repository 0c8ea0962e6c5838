// Package planner rewrites a plan to do the same work in fewer steps.
package planner

import "github.com/tenon/tenon/core/op"

// Options says which rewrites pay on a device.
type Options struct {
	FuseProducts bool
}

// Optimize rewrites the plan.
func Optimize(*op.Plan, Options) {}
