// Package fileio holds the ways of opening and writing files that the formats share.
package fileio

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// What a clone made without Git LFS holds in place of each large file.
const lfsPointer = "version https://git-lfs"

var errLFSPointer = errors.New("this is a Git LFS pointer, not the file itself: run `git lfs pull`")

// Parse opens a file and hands it to parse, whose result may go on reading it
// until the closer is called. An error names the file.
func Parse[T any](path string, parse func(*io.SectionReader) (T, error)) (result T, _ io.Closer, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return result, nil, err
	}
	whole, err := section(file)
	if err == nil {
		result, err = parse(whole)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the file is truncated: %w", io.ErrUnexpectedEOF)
	}
	if err != nil {
		return result, nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return result, file, nil
}

func section(file *os.File) (*io.SectionReader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	whole := io.NewSectionReader(file, 0, info.Size())
	if HasPrefix(whole, lfsPointer) {
		return nil, errLFSPointer
	}
	return whole, nil
}

// HasPrefix reports whether r begins with prefix.
func HasPrefix(r io.ReaderAt, prefix string) bool {
	start := make([]byte, len(prefix))
	n, _ := r.ReadAt(start, 0)
	return bytes.Equal(start[:n], []byte(prefix))
}

// ReadJSON decodes a JSON file into v. The file may begin with a byte order mark.
func ReadJSON(path string, v any) error {
	_, file, err := Parse(path, func(r *io.SectionReader) (struct{}, error) {
		text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())))
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, json.Unmarshal(text, v)
	})
	if err != nil {
		return err
	}
	return file.Close()
}

// WriteAtomic replaces the file at path with what write produces, or on any
// failure leaves it as it was.
func WriteAtomic(path string, write func(io.Writer) error) error {
	return WriteAll(Output{path, write})
}

// An Output is a file to be written.
type Output struct {
	Path  string
	Write func(io.Writer) error
}

// WriteAll writes every file under another name, and only then moves them into place, in order.
func WriteAll(outputs ...Output) error {
	suffix := "." + rand.Text()[:8] + ".partial"
	for _, output := range outputs {
		defer os.Remove(output.Path + suffix)
		if err := writeNew(output.Path+suffix, output.Write); err != nil {
			return fmt.Errorf("writing %s: %w", output.Path, err)
		}
	}
	for _, output := range outputs {
		if err := os.Rename(output.Path+suffix, output.Path); err != nil {
			return err
		}
	}
	return nil
}

func writeNew(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	if err = write(buffered); err == nil {
		err = errors.Join(buffered.Flush(), file.Sync())
	}
	return errors.Join(err, file.Close())
}
