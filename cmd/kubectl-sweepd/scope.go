package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cmd/internal/logs"
	"github.com/sweepd/sweepd/logapi"
	"github.com/sweepd/sweepd/logapi/client"
	"github.com/sweepd/sweepd/logapi/merge"
)

// scope is the flags that choose pods.
type scope struct {
	cluster       *cluster
	allNamespaces bool
	labels, node  string
	// nodesOnly leaves out the bucket.
	nodesOnly bool
}

func addScopeFlags(command *cobra.Command, cluster *cluster) *scope {
	s, flags := &scope{cluster: cluster}, command.Flags()
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in all namespaces")
	flags.StringVarP(&s.labels, "selector", "l", "", "only pods whose labels match `SELECTOR`, such as app=web")
	flags.StringVar(&s.node, "node", "", "only pods on the node of this `NAME`")
	command.ValidArgsFunction = s.completeTargets
	return s
}

// resolve returns the selection of the flags and of the argument, if there is one.
func (s *scope) resolve(command *cobra.Command, args []string) (*client.Client, logapi.Selection, error) {
	selection := logapi.Selection{Labels: s.labels, Node: s.node, NodesOnly: s.nodesOnly}
	api, err := s.cluster.connect()
	if err != nil {
		return nil, selection, err
	}
	if !s.allNamespaces {
		if selection.Namespace, _, err = s.cluster.config.Namespace(); err != nil {
			return nil, selection, configError(err)
		}
	}
	if err = selection.Check(); err == nil && len(args) > 0 {
		selection, err = logs.WithTarget(selection, args[0])
	}
	if err != nil {
		return nil, selection, cli.Usage(err)
	}
	selection, err = api.Resolve(command.Context(), selection, typeOf(selection, args))
	return api, selection, err
}

// typeOf returns the TYPE of a TYPE/NAME that names an owner.
func typeOf(selection logapi.Selection, args []string) string {
	if selection.Owner.Name == "" {
		return ""
	}
	typed, _, _ := strings.Cut(args[0], "/")
	return typed
}

// list finds the pods, has show print them, and then names the nodes that are missing.
func (s *scope) list(command *cobra.Command, args []string, show func(*client.Client, []logapi.Pod) error) error {
	api, selection, err := s.resolve(command, args)
	if err != nil {
		return err
	}
	found, err := api.Find(command.Context(), selection)
	if err != nil {
		return err
	}
	if err := show(api, found.Pods); err != nil {
		return err
	}
	note := logs.Notes(command)
	if len(found.Pods) == 0 {
		note(merge.NotFound(selection, found.Summary).Error())
	} else if message := merge.ArchiveNote(found.Summary, time.Time{}); message != "" {
		note(message)
	}
	if message := merge.DeletedNodesNote(found.Summary, time.Time{}); message != "" {
		note(message)
	}
	for _, message := range found.Notes {
		note(message)
	}
	return reportProblems(command, found.Summary)
}

func reportProblems(command *cobra.Command, summary logapi.Summary) error {
	for _, message := range merge.DescribeProblems(summary.Problems) {
		logs.Notes(command)(message)
	}
	if len(summary.Problems) > 0 {
		return errors.New("some nodes are missing")
	}
	return nil
}
