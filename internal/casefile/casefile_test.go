package casefile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/internal/casefile"
)

func array(t *testing.T, dtype, data string) *casefile.Array {
	t.Helper()
	a := new(casefile.Array)
	if err := json.Unmarshal(fmt.Appendf(nil, `{"dtype":%q,"shape":[],"data":[%s]}`, dtype, data), a); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestValuesReadAndWriteExactly(t *testing.T) {
	for _, test := range []struct {
		dtype, text string
		bytes       []byte
	}{
		{"bool", "true", []byte{1}},
		{"i8", "-128", []byte{0x80}},
		{"i64", "-9223372036854775807", []byte{1, 0, 0, 0, 0, 0, 0, 0x80}},
		{"u64", "18446744073709551615", bytes.Repeat([]byte{0xff}, 8)},
		{"f8e4m3", "448", []byte{0x7e}},
		{"f8e5m2", `"-inf"`, []byte{0xfc}},
		{"f16", "-0.0", []byte{0, 0x80}},
		{"bf16", "1.5", []byte{0xc0, 0x3f}},
		{"f32", "1.401298464324817e-45", []byte{1, 0, 0, 0}},
		{"c64", `[1,"inf"]`, []byte{0, 0, 0x80, 0x3f, 0, 0, 0x80, 0x7f}},
	} {
		a := array(t, test.dtype, test.text)
		if !bytes.Equal(a.Data, test.bytes) || a.Format(0) != test.text {
			t.Errorf("%s %s reads as %x and writes as %s, want %x", test.dtype, test.text, a.Data, a.Format(0), test.bytes)
		}
	}
}

func TestCaseSurvivesARoundTrip(t *testing.T) {
	const line = `{"name":"n","op":"rms_norm","attrs":{"eps":0.5},"inputs":[` +
		`{"dtype":"f32","shape":[2,2],"strides":[-1,2],"offset":1,"data":[1,2,3,"nan"]},null],` +
		`"want":[{"dtype":"f32","shape":[0],"data":[]}],"rtol":0}`
	cases, err := casefile.Read(strings.NewReader("\n" + line))
	if err != nil {
		t.Fatal(err)
	}
	if got := cases[0].String(); got != line {
		t.Errorf("got  %s\nwant %s", got, line)
	}
	dense, _ := json.Marshal(cases[0].Inputs[0].Dense())
	if want := `{"dtype":"f32","shape":[2,2],"data":[2,"nan",1,3]}`; string(dense) != want {
		t.Errorf("the view is %s, want %s", dense, want)
	}
}

func TestByteOrderMarksAndCarriageReturns(t *testing.T) {
	const line = `{"name":"é","op":"neg"}` + "\r\n"
	for _, marked := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		cases, err := casefile.Read(transform.NewReader(strings.NewReader(line+line), marked.NewEncoder()))
		if err != nil || len(cases) != 2 || cases[0].Name != "é" {
			t.Errorf("%v: got %v, %v", marked, cases, err)
		}
	}
}

func TestBadLinesAreErrors(t *testing.T) {
	for input, want := range map[string]string{
		`{"dtype":"f33","shape":[]}`:                                  "unknown dtype",
		`{"shape":[]}`:                                                `no "dtype"`,
		`{"dtype":"f32","shape":[-1]}`:                                "negative length",
		`{"dtype":"f32","shape":[2],"data":[1]}`:                      "needs 2 elements",
		`{"dtype":"f32","shape":[2],"data":[1,2,3]}`:                  "needs 2 elements",
		`{"dtype":"f32","shape":[2],"strides":[1,1]}`:                 "2 strides",
		`{"dtype":"f32","shape":[2],"strides":[-1],"data":[1,2]}`:     "starts outside",
		`{"dtype":"f32","shape":[5],"strides":[4611686018427387904]}`: "too large",
		`{"dtype":"u8","shape":[],"data":[256]}`:                      "256, which is no u8",
		`{"dtype":"c64","shape":[],"data":[1]}`:                       "1, which is no c64",
	} {
		_, err := casefile.Read(strings.NewReader("\n" + `{"op":"neg","inputs":[` + input + `]}`))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "line 2") {
			t.Errorf("%s: got %v, want an error on line 2 that says %q", input, err, want)
		}
	}
}

func TestCompare(t *testing.T) {
	tenth := 0.1
	exact, loose := casefile.Tolerance{}, casefile.Tolerance{RTol: &tenth}
	for _, test := range []struct {
		tolerance        casefile.Tolerance
		dtype, got, want string
		match            bool
	}{
		{exact, "f32", "0", "-0.0", false},
		{loose, "f32", "0", "-0.0", true},
		{exact, "f32", `"nan"`, `"nan"`, true},
		{loose, "f32", "1", `"nan"`, false},
		{loose, "f32", `"nan"`, "1", false},
		{loose, "f32", "1e38", `"inf"`, false},
		{loose, "f32", `"-inf"`, `"inf"`, false},
		{loose, "f32", "10.9", "10", true},
		{loose, "f32", "11.1", "10", false},
		{loose, "c64", "[10,0.9]", "[10,0]", true},
		{loose, "c64", `[1,"nan"]`, `["nan",1]`, false},
		{exact, "i64", "9007199254740993", "9007199254740992", false},
	} {
		err := test.tolerance.Compare(array(t, test.dtype, test.got), array(t, test.dtype, test.want))
		if (err == nil) != test.match {
			t.Errorf("%+v: got %v", test, err)
		}
	}
	if exact.Compare(array(t, "i32", "1"), array(t, "u32", "1")) == nil {
		t.Error("arrays of two dtypes match")
	}
}
