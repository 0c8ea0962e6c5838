package dl_test

import (
	"fmt"

	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu/dl"
)

func ExampleLoad() {
	type driver struct {
		Alloc func(block *sdk.Ptr, bytes int) int32 `c:"acmeMalloc"`
		Free  func(block sdk.Ptr) int32             `c:"acmeFree"`
	}

	search := dl.Search{Names: []string{"libacme.so.1"}, Folders: []string{"/opt/acme/lib"}}
	api, err := dl.Load(search, func(library *dl.Library) (*driver, error) {
		api := new(driver)
		return api, library.Bind(api, "c")
	})
	fmt.Println(api, err)
	// Output: <nil> libacme.so.1: not found
}
