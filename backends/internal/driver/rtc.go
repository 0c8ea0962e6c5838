package driver

import (
	"errors"
	"fmt"
	"strings"
)

// RTC is a run-time compiler: NVRTC or hiprtc. Its calls return 0 for success.
type RTC struct {
	Version     func(major, minor *int32) int32 `cuda:"nvrtcVersion"        hip:"hiprtcVersion"`
	ErrorString func(status int32) string       `cuda:"nvrtcGetErrorString" hip:"hiprtcGetErrorString"`

	Create   func(program *Handle, source, name string, headers int32, texts, names []*byte) int32 `cuda:"nvrtcCreateProgram" hip:"hiprtcCreateProgram"`
	Compile  func(program Handle, count int32, options []*byte) int32                              `cuda:"nvrtcCompileProgram"    hip:"hiprtcCompileProgram"`
	LogSize  func(program Handle, size *int) int32                                                 `cuda:"nvrtcGetProgramLogSize" hip:"hiprtcGetProgramLogSize"`
	Log      func(program Handle, log []byte) int32                                                `cuda:"nvrtcGetProgramLog"     hip:"hiprtcGetProgramLog"`
	CodeSize func(program Handle, size *int) int32                                                 `cuda:"nvrtcGetCUBINSize"      hip:"hiprtcGetCodeSize"  ptx:"nvrtcGetPTXSize"`
	Code     func(program Handle, code []byte) int32                                               `cuda:"nvrtcGetCUBIN"          hip:"hiprtcGetCode"      ptx:"nvrtcGetPTX"`
	Destroy  func(program *Handle) int32                                                           `cuda:"nvrtcDestroyProgram"    hip:"hiprtcDestroyProgram"`
}

// A Compiler is an [RTC] with its options. It implements [gpu.Compiler].
type Compiler struct {
	RTC *RTC
	// Build tells apart compilers that report one version.
	Build   string
	Options []string
}

// ID implements [gpu.Compiler].
func (c Compiler) ID() string {
	var major, minor int32
	c.RTC.Version(&major, &minor)
	return fmt.Sprintf("%s %d.%d %q", c.Build, major, minor, c.Options)
}

// Compile implements [gpu.Compiler].
func (c Compiler) Compile(source, name string) ([]byte, error) {
	var program Handle
	if status := c.RTC.Create(&program, source, name+".cu", 0, nil, nil); status != 0 {
		return nil, errors.New(c.RTC.ErrorString(status))
	}
	defer c.RTC.Destroy(&program)

	var options []*byte
	for _, option := range c.Options {
		options = append(options, &append([]byte(option), 0)[0])
	}
	if status := c.RTC.Compile(program, int32(len(options)), options); status != 0 {
		log, _ := c.fetch(program, c.RTC.LogSize, c.RTC.Log) // the status says enough without it
		return nil, fmt.Errorf("%s\n%s", c.RTC.ErrorString(status), strings.TrimRight(string(log), "\x00\n"))
	}
	return c.fetch(program, c.RTC.CodeSize, c.RTC.Code)
}

func (c Compiler) fetch(program Handle, size func(Handle, *int) int32, read func(Handle, []byte) int32) ([]byte, error) {
	var n int
	status := size(program, &n)
	data := make([]byte, n)
	if status == 0 && n > 0 {
		status = read(program, data)
	}
	if status != 0 {
		return nil, errors.New(c.RTC.ErrorString(status))
	}
	return data, nil
}
