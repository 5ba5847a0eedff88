package agent

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"

	"github.com/sweepd/sweepd/agent/pods"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

// maxClues is well above the longest selection.
const maxClues = 64 << 10

func recordsAddress(archiveDir string) *net.UnixAddr { return localAddress("records", archiveDir) }

// serveRecords lends the recorder's index to `sweepd logs`, which would otherwise read every record.
func serveRecords(ctx context.Context, archiveDir string, records *pods.Recorder, log *slog.Logger) {
	serveLocally(ctx, recordsAddress(archiveDir), log, func(caller io.ReadWriter) error {
		var clues podinfo.Clues
		if err := json.NewDecoder(io.LimitReader(caller, maxClues)).Decode(&clues); err != nil {
			return err
		}
		keys, known := records.Find(clues)
		if !known {
			return nil
		}
		return json.NewEncoder(caller).Encode(keys)
	})
}

// askForRecords asks the agent that writes that archive for the records that may fit the clues. known is false if none answers.
func askForRecords(archiveDir string, clues podinfo.Clues) (keys []podinfo.Key, known bool) {
	err := askLocally(recordsAddress(archiveDir), func(agent io.ReadWriter) error {
		if err := json.NewEncoder(agent).Encode(clues); err != nil {
			return err
		}
		return json.NewDecoder(agent).Decode(&keys)
	})
	return keys, err == nil
}
