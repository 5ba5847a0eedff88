package readers

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sweepd/sweepd/test/program"
)

// Build builds the collectors that are part of this repository, for a caller that must not wait for that later.
func Build(t program.T) {
	program.Build(t, "test/readers/otel")
	program.Build(t, "test/readers/imitation")
}

// commandOf keeps the collector's configuration and checkpoints in dir.
func commandOf(t program.T, kind Kind, source source, options Options, dir string, tally *Tally) command {
	t.Helper()
	switch kind {
	case OpenTelemetry, OpenTelemetryRotated, OpenTelemetryGzip:
		return openTelemetryCommand(t, kind, source, options, tally)
	case Rsyslog:
		return rsyslogCommand(t, source, dir, tally)
	case FluentBit:
		return fluentBitCommand(t, source, dir, tally)
	case Kubectl:
		return kubectlCommand(t, source, tally)
	}
	return imitationCommand(t, kind, source, options, dir, tally)
}

func always(args ...string) func(bool) []string { return func(bool) []string { return args } }

// openTelemetryCommand keeps no checkpoints and restarts at the end of each file, as the Collector's chart has it.
func openTelemetryCommand(t program.T, kind Kind, source source, options Options, tally *Tally) command {
	glob := source.glob()
	if options.AllPods {
		glob = filepath.Join(source.pods, "*", "*", "*.log")
	}
	flags, labels := []string{"-include=" + glob}, source.labels()
	switch kind {
	case OpenTelemetryRotated:
		flags = []string{"-include=" + glob + "*", "-exclude=" + glob + "*.{gz,tmp}"}
	case OpenTelemetryGzip:
		// The container operator rejects a path that ends in .gz, the kubelet's too, so these lines have no labels.
		flags, labels = []string{"-include=" + glob + "*", "-exclude=" + glob + "*.tmp", "-gzip"}, ""
	}
	args := func(first bool) []string { return append(flags, fmt.Sprint("-from-head=", first)) }
	return command{program.Build(t, "test/readers/otel"), args, tally.labelled(labels)}
}

// rsyslogCommand reads the container's directory, and has no labels of its own. It keeps checkpoints.
func rsyslogCommand(t program.T, source source, dir string, tally *Tally) command {
	config := filepath.Join(dir, "rsyslog.conf")
	program.Must(t, os.WriteFile(config, fmt.Appendf(nil, `
global(workDirectory=%q processInternalMessages="on")
module(load="imfile")
template(name="record" type="string" string="%%msg%%\n")
ruleset(name="print") { action(type="omfile" file="/dev/stdout" template="record") }
input(type="imfile" file=%q tag="pod" ruleset="print")
action(type="omfile" file="/dev/stderr")
`, dir, source.glob()), 0o644))
	return command{"/usr/sbin/rsyslogd", always("-n", "-iNONE", "-f", config), tally.records}
}

// fluentBitConfig has the input of Fluent Bit's chart, which keeps no checkpoints and restarts at the end of each file.
// The chart flushes once a second, at which its buffer of 5 MB passes less than 3 MiB/s.
const fluentBitConfig = `
[SERVICE]
    Flush 0.2
    Log_Level warn
[INPUT]
    Name tail
    Path %s
    multiline.parser docker, cri
    Tag kube.*
    Mem_Buf_Limit 5MB
    Skip_Long_Lines On
    Read_from_Head %t
[FILTER]
    Name kubernetes
    Match kube.*
    Kube_Tag_Prefix kube%s.
    Use_Tag_For_Meta On
[OUTPUT]
    Name file
    Match *
    File /dev/stdout
    Format template
    Template {kubernetes}|{log}
`

func fluentBitCommand(t program.T, source source, dir string, tally *Tally) command {
	path, err := exec.LookPath(os.Getenv("FLUENT_BIT"))
	if err != nil || !filepath.IsAbs(path) {
		t.Fatalf("FLUENT_BIT must be the absolute path of a fluent-bit program, not %q", os.Getenv("FLUENT_BIT"))
	}
	args := func(first bool) []string {
		config := filepath.Join(dir, "fluent-bit.conf")
		text := fmt.Appendf(nil, fluentBitConfig, source.linkGlob(), first, strings.ReplaceAll(source.links(), "/", "."))
		program.Must(t, os.WriteFile(config, text, 0o644))
		return []string{"--config", config}
	}
	labels := fmt.Sprintf(`{"pod_name"=>%q, "namespace_name"=>%q, "container_name"=>%q`, source.pod, source.namespace, source.container)
	return command{path, args, tally.labelled(labels)}
}

func kubectlCommand(t program.T, source source, tally *Tally) command {
	path, err := exec.LookPath("kubectl")
	program.Must(t, err)
	program.Run(t, path, "wait", "--namespace", source.namespace, "pod/"+source.pod, "--for=condition=Ready", "--timeout=2m")
	return command{path, always("logs", "--follow", "--namespace", source.namespace, source.pod, source.container), tally.lines}
}

func imitationCommand(t program.T, kind Kind, source source, options Options, dir string, tally *Tally) command {
	flags := []string{
		"-of=" + string(kind), "-live=" + source.live, "-checkpoints=" + filepath.Join(dir, "checkpoints.json"),
		fmt.Sprint("-speed=", cmp.Or(options.Speed, 1)),
	}
	if kind.readsLinks() {
		flags = append(flags, "-link="+source.awaitLink(t), "-links="+source.linkGlob())
	}
	args := func(first bool) []string { return append(flags, fmt.Sprint("-from-head=", first)) }
	return command{program.Build(t, "test/readers/imitation"), args, tally.labelled(source.labels())}
}

// StartSweepdLogs starts `sweepd logs -f`, with that configuration file, on the pod whose live file is at path.
func StartSweepdLogs(t program.T, config, path string) *Reader {
	t.Helper()
	source := sourceOf(t, path)
	r := &Reader{Tally: &Tally{}, Kind: "sweepd logs -f", Name: "sweepd", t: t, live: path}
	args := always("logs", "-f", "--config", config, source.namespace+"/"+source.pod)
	r.controls = &process{t: t, command: command{program.Build(t, "cmd/sweepd"), args, r.lines}}
	r.controls.start(true)
	return r
}
