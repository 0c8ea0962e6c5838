// Package reliability has only tests. They hold the promises of docs/reliability.md
// through the public API and with real processes, and most of them need Linux.
package reliability
