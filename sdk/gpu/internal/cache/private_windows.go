package cache

import "io/fs"

// private trusts the access list that a folder inherits, which in a user's profile keeps others out.
func private(fs.FileInfo) bool { return true }
