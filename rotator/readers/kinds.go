package readers

import "strings"

// kind is what is known of a program beforehand. Whatever can be learnt without costing lines is not listed here.
type kind struct {
	// viewer is a person's tool. It takes no catch-up file, and is not waited for once it has closed the log.
	viewer bool
	// noCatchUp is a collector that builds the one name that it reads.
	noCatchUp bool
	// scans finds a new live file only at its next scan.
	scans bool
	// startsAtEnd skips, by default, what the files hold when it starts.
	startsAtEnd bool
	// opensEmpty may start at the end of any file that it finds, so a catch-up file is filled only once it is open.
	opensEmpty bool
	// resumesByPath goes back to its old offset after a restart, even if another file has the name by then.
	resumesByPath bool
	// wakesOnWrite reads each write at once, and leaves a file as soon as it is renamed.
	wakesOnWrite bool
	fluentd      bool
}

// viewers are whole commands. The kubelet reads for `kubectl logs`, under the names that distributions give it.
var viewers = strings.Fields(`kubelet kubelite hyperkube k3s k3s-server k3s-agent crictl
	cat tail head less more grep egrep rg awk sed wc jq vi vim view nano zcat zgrep zless gzip tar cp rsync scp sftp-server`)

// collectors are the starts of commands.
var collectors = map[string]kind{
	"fluent-bit":    {startsAtEnd: true},
	"otelcol":       {startsAtEnd: true},
	"rsyslog":       {wakesOnWrite: true},
	"fluentd":       {fluentd: true},
	"ruby":          {fluentd: true},
	"vlagent":       {noCatchUp: true, scans: true},
	"filebeat":      {scans: true},
	"agentbeat":     {scans: true},
	"elastic-":      {scans: true},
	"vector":        {scans: true},
	"alloy":         {opensEmpty: true, resumesByPath: true},
	"promtail":      {resumesByPath: true},
	"grafana-agent": {resumesByPath: true},
	"datadog":       {resumesByPath: true},
}

// kindOf reports whether the command is one that commonly reads logs.
func kindOf(command string) (kind, bool) {
	for _, viewer := range viewers {
		if command == viewer {
			return kind{viewer: true}, true
		}
	}
	for start, known := range collectors {
		if strings.HasPrefix(command, start) {
			return known, true
		}
	}
	if command == "agent" {
		return collectors["datadog"], true
	}
	return kind{}, false
}
