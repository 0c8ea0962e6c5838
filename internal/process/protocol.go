// Package process runs a backend as a go-plugin child: the host's half finds, starts,
// watches and stops it, and the child's half is [Serve].
//
// The comments here name each place where go-plugin leaves something to its user.
package process

import (
	"context"
	"os"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/tenon/tenon/internal/wire"
	"github.com/tenon/tenon/internal/wire/controlpb"
)

// Variables that a user may set.
const (
	envPath    = "TENON_BACKEND_PATH"
	envCarrier = "TENON_CARRIER"
	envLog     = "TENON_LOG"
	EnvTrace   = "TENON_TRACE"
)

// Variables that the host sets for a child.
const (
	envCookie = "TENON_PLUGIN"
	envLinked = "TENON_PLUGIN_LINKED" // names the linked backend to serve
)

// The descriptors that a child inherits, on systems that have such.
const (
	lifelineFD = 3 + iota // a pipe that closes when the host dies
	segmentFD
)

var handshake = plugin.HandshakeConfig{
	ProtocolVersion:  wire.Version,
	MagicCookieKey:   envCookie,
	MagicCookieValue: "backend",
}

// These are read once, because [Serve] hides them from the child's own children.
var (
	isChild    = os.Getenv(envCookie) != ""
	linkedName = os.Getenv(envLinked)
)

const pluginName = "backend"

// A grpcPlugin tells go-plugin of the control service. The host's has no server.
type grpcPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	server controlpb.BackendServer
}

func (p *grpcPlugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	controlpb.RegisterBackendServer(s, p.server)
	return nil
}

func (*grpcPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return controlpb.NewBackendClient(conn), nil
}
