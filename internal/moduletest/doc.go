// Package moduletest has only tests. They hold the rules on which package may import which,
// and check that a program in another module needs nothing but the go command.
package moduletest
