// Package doctest has the tests that keep the manual true to the code.
package doctest

//go:generate go test -run TestOperatorTable -update
