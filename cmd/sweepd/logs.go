package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/agent"
	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cmd/internal/logs"
	"github.com/sweepd/sweepd/cri"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/merge"
	lognode "github.com/sweepd/sweepd/logapi/node"
	"github.com/sweepd/sweepd/logstore/podinfo"
)

type logsFlags struct {
	node              *nodeFlags
	lines             *logs.Flags
	namespace, labels string
	allNamespaces     bool
}

func logsCommand() *cobra.Command {
	f := &logsFlags{}
	command := &cobra.Command{
		Use:   "logs (NAMESPACE/POD | -n NAMESPACE (POD | TYPE/NAME | -l SELECTOR))",
		Short: "Print containers' logs from all their files: compressed, rotated, live and archived",
		Example: `  sweepd logs default/web-0 --tail 100
  sweepd logs -n shop job/nightly
  sweepd logs -A -l app=web --since 1h --grep timeout`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	f.node, f.lines = addNodeFlags(command), logs.AddFlags(command)
	flags := command.Flags()
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the `NAMESPACE`; the argument is then POD or TYPE/NAME")
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in all namespaces")
	flags.StringVarP(&f.labels, "selector", "l", "", "only pods whose labels match `SELECTOR`, such as app=web")
	return command
}

// selection reads A/B as NAMESPACE/POD unless a flag gives the namespace, since a namespace can be called job.
func (f *logsFlags) selection(args []string) (logapi.Selection, error) {
	selection := logapi.Selection{Namespace: f.namespace, Labels: f.labels}
	hasScope := f.namespace != "" || f.allNamespaces
	if f.allNamespaces {
		selection.Namespace = ""
	}
	switch {
	case len(args) == 0 && (f.labels == "" || !hasScope):
		return selection, errors.New("name a NAMESPACE/POD, or give -n or -A with a POD, a TYPE/NAME or -l")
	case len(args) == 0:
		return selection, selection.Check()
	case hasScope:
		selection, err := logs.WithTarget(selection, args[0])
		if err == nil && selection.Owner.Kind == logapi.KindService {
			err = errors.New("a node knows no Services: give the selector with -l")
		}
		return selection, err
	}
	selection.Namespace, selection.Pod, _ = strings.Cut(args[0], "/")
	if selection.Namespace == "" || selection.Pod == "" || strings.Contains(selection.Pod, "/") {
		return selection, fmt.Errorf("%q is not NAMESPACE/POD, such as default/web-0", args[0])
	}
	return selection, logapi.Selection{Labels: f.labels}.Check()
}

func (f *logsFlags) run(command *cobra.Command, args []string) error {
	selection, err := f.selection(args)
	if err != nil {
		return cli.Usage(err)
	}
	q, err := f.lines.Query(selection, time.Now())
	if err != nil {
		return cli.Usage(err)
	}
	// In a pod, the command counts toward the agent's memory limit.
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		if err := agent.TakeReadSlot(command.Context(), agent.PodReadSlots, func() { makeRoom(command) }); err != nil {
			return err
		}
	}
	host := f.node.open()
	settings, err := settingsForReading(command, host)
	if err != nil {
		return err
	}
	client, err := cri.New(cri.Options{Endpoint: settings.ContainerRuntimeEndpoint})
	if err != nil {
		return err
	}
	defer client.Close()

	records := host.Records(command.Context(), settings)
	node := lognode.New(settings, f.node.access.NodeName, records, client)
	node.Candidates = records.Find
	if err := records.Failure(); err != nil && selection.NeedsRecord() {
		logs.Notes(command)("only pods that the archive has recorded can be found by owner or label: " + err.Error())
	} else if err != nil && q.Previous {
		node.Records = lognode.CrashLoops{Records: records, Runtime: client}
	}
	err = f.lines.Print(node, q)
	_, looksLikeType := podinfo.KindNamed(selection.Namespace)
	switch _, notFound := errors.AsType[merge.NotFoundError](err); {
	case notFound && f.namespace == "" && looksLikeType:
		return fmt.Errorf("%w; for a TYPE/NAME, give its namespace with -n", err)
	case notFound:
		return fmt.Errorf("%w; it may be on another node, and `sweepd status` lists the pods of this one", err)
	}
	return err
}

// makeRoom ends the program at once, since it may be stuck in a write that nobody reads.
func makeRoom(command *cobra.Command) {
	time.AfterFunc(100*time.Millisecond, func() { os.Exit(1) })
	command.PrintErrf("sweepd: ended for a newer reader, since the agent's pod has memory for only %d; kubectl sweepd logs serves more\n", agent.ReadSlots)
}
