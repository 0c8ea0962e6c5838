// Package vendors has only tests: the backends of docs/writing-a-backend.md, held to the conformance suite.
package vendors
