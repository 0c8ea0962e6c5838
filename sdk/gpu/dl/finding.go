package dl

// A Finding says whether a library that a backend uses is installed.
type Finding struct {
	Name string
	// Found is the library's path and version.
	Found string
	// Err says what is wrong, and how to put it right.
	Err error
}
