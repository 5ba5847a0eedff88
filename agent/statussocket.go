package agent

import (
	"context"
	"encoding/json"
	"io"
	"net"

	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/logdir"
	"github.com/sweepd/sweepd/rotator"
)

func statusAddress(logsDir string) *net.UnixAddr { return localAddress("status", logsDir) }

// serveStatus tells `sweepd status` what only the agent knows: each container's readers, its present limit, and whether it is loud.
func (s *service) serveStatus(ctx context.Context) {
	serveLocally(ctx, statusAddress(s.logsDir), s.log, func(caller io.ReadWriter) error {
		return json.NewEncoder(caller).Encode(s.rotator.Load().Status().Containers)
	})
}

// AskAgent returns what the agent of that podLogsDir says of its containers, or nil if none answers.
func AskAgent(logsDir string) map[logdir.Container]lognode.Watched {
	var containers []rotator.ContainerStatus
	err := askLocally(statusAddress(logsDir), func(agent io.ReadWriter) error { return json.NewDecoder(agent).Decode(&containers) })
	if err != nil {
		return nil
	}
	return watched(containers)
}
