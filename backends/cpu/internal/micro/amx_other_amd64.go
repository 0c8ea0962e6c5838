//go:build !linux

package micro

func hasAMX() bool { return false }
