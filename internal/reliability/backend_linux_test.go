package reliability

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
)

// envQuirk makes the test backend misbehave as it starts.
const envQuirk = "TENON_TEST_QUIRK"

func init() {
	switch os.Getenv(envQuirk) {
	case "chatty":
		input, _ := io.ReadAll(os.Stdin)
		fmt.Printf("a line\n1|2|3|4\n%100000s\nread %d bytes of input\nno newline 1", "", len(input))
		fmt.Fprintln(os.Stderr, `{"@message": 1, "@level": []}`)
	case "opens":
		_, err := core.Open(background, "cpu")
		fmt.Println(err)
	}
	sdk.Register(faulty{})
}

// faulty is the CPU backend, with a process ID for its devices' name and with faults on request.
// Its device 1 looks like a GPU that cannot be used.
type faulty struct{ cpu.Backend }

func (faulty) Name() string { return "faulty" }

func (f faulty) Devices() ([]core.DeviceInfo, error) {
	switch os.Getenv(envQuirk) {
	case "absent":
		return nil, errors.New("install the faulty driver")
	case "hangs":
		time.Sleep(time.Hour)
	}
	pid := strconv.Itoa(os.Getpid())
	return []core.DeviceInfo{{Name: pid, Rank: core.RankCPU + 1}, {Name: pid, Rank: core.RankAccelerator}}, nil
}

func (f faulty) Open(index int, log hclog.Logger) (sdk.Device, error) {
	if index == 1 {
		return nil, errors.New("install the faulty compiler")
	}
	device, err := f.Backend.Open(0, log)
	log.Warn("opened", "index", index)
	return faultyDevice{device}, err
}

type faultyDevice struct{ sdk.Device }

// Write takes some texts as orders.
func (d faultyDevice) Write(dst sdk.Ptr, src []byte) error {
	switch string(src) {
	case "panic":
		panic("a planted panic")
	case "stray pointer":
		*(*byte)(sdk.Ptr(1 << 46).Host()) = 0
	case "driver error":
		return errors.New("an illegal memory access was encountered")
	case "exit":
		os.Exit(0)
	case "kill":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "hang":
		time.Sleep(time.Hour)
	}
	return d.Device.Write(dst, src)
}
