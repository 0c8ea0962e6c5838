// Package controlpb is the generated gRPC service that controls a backend.
package controlpb

// The generators are pinned here and in buf.gen.yaml, and so stay out of importers' module graphs.
//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.76.0 generate
