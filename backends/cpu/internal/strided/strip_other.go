//go:build !amd64

package strided

import "github.com/tenon/tenon/sdk"

func strip(int, sdk.Ptr, int, sdk.Ptr, *[stripBytes]int, int, int) {
	panic("strided: no level of this architecture chooses strips")
}
