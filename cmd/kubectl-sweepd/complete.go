package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/cmd/internal/logs"
	"github.com/sweepd/sweepd/internal/clip"
	"github.com/sweepd/sweepd/logapi"
)

// completionTimeout keeps a shell from hanging. A completion that fails offers nothing.
const completionTimeout = 10 * time.Second

func offer(names []string, typed string) ([]string, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || clip.Name(name) != name })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

func (s *scope) podsToComplete(command *cobra.Command, args []string) []logapi.Pod {
	api, selection, err := s.resolve(command, args)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	found, _ := api.Find(ctx, selection)
	return found.Pods
}

// completeTargets offers pods and their owners, deleted ones too.
func (s *scope) completeTargets(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 1 && command.Name() == "logs" {
		return s.completeContainers(command, args, typed)
	} else if len(args) > 0 {
		return offer(nil, typed)
	}
	typedKind, _, hasKind := strings.Cut(typed, "/")
	var names []string
	for _, pod := range s.podsToComplete(command, nil) {
		if names = append(names, pod.Name); hasKind && logs.KindOf(typedKind) == "pod" {
			names = append(names, typedKind+"/"+pod.Name)
		}
		for _, owner := range pod.Owners {
			kind := strings.ToLower(owner.Kind)
			if hasKind && logs.KindOf(typedKind) == kind {
				kind = typedKind
			}
			names = append(names, kind+"/"+owner.Name)
		}
	}
	return offer(names, typed)
}

func (s *scope) completeContainers(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, pod := range s.podsToComplete(command, args) {
		for _, container := range pod.Containers {
			names = append(names, container.Name)
		}
	}
	return offer(names, typed)
}

func (c *cluster) completeNamespaces(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	api, err := c.connect()
	if err != nil {
		return offer(nil, typed)
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	names, _ := namespaceNames(ctx, api)
	return offer(names, typed)
}
