package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sweepd/sweepd/cmd/internal/cli"
	"github.com/sweepd/sweepd/cmd/internal/logs"
	"github.com/sweepd/sweepd/logapi/client"
	"github.com/sweepd/sweepd/logapi/web"
)

func uiCommand(cluster *cluster) *cobra.Command {
	command := &cobra.Command{
		Use:   "ui [LINK]",
		Short: "Search and follow logs in a browser, on a page that only this computer can reach",
		Example: `  kubectl sweepd ui -n shop

  # A view that a colleague has sent
  kubectl sweepd ui 'http://127.0.0.1:7933/?ns=shop&q=timeout'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	port := command.Flags().Uint16("port", web.DefaultPort, "serve on port `N` of 127.0.0.1; 0 is any free one")
	noOpen := command.Flags().Bool("no-open", false, "only print the URL, and start no browser")
	command.RunE = func(command *cobra.Command, args []string) error {
		view, err := viewOf(args)
		if err != nil {
			return cli.Usage(err)
		}
		options, err := pageOptions(cluster)
		if err != nil {
			return err
		}
		note := logs.Notes(command)
		server, err := web.Listen(*port, options)
		if err != nil && !command.Flags().Changed("port") {
			note(fmt.Sprintf("%v; taking another port", err))
			server, err = web.Listen(0, options)
		}
		if err != nil {
			return err
		}
		address := server.LaunchURL(view)
		fmt.Fprintln(command.OutOrStdout(), address)
		note("this URL works once, in one browser; Ctrl-C ends the page")
		if !*noOpen {
			// Some launchers return only when the browser ends.
			go openBrowser(address, note)
		}
		return server.Serve(command.Context())
	}
	return command
}

// viewOf takes only the view from a shared link, and never its host.
func viewOf(args []string) (url.Values, error) {
	if len(args) == 0 {
		return nil, nil
	}
	link, err := url.Parse(args[0])
	if err != nil || !link.Query().Has("ns") {
		return nil, fmt.Errorf("%.80q is not a link to a view, such as 'http://127.0.0.1:%d/?ns=shop'", args[0], web.DefaultPort)
	}
	return link.Query(), nil
}

func pageOptions(cluster *cluster) (web.Options, error) {
	api, err := cluster.connect()
	if err != nil {
		return web.Options{}, err
	}
	namespace, _, err := cluster.config.Namespace()
	if err != nil {
		return web.Options{}, configError(err)
	}
	kubeconfig, _ := cluster.config.RawConfig() // Flags or a pod's service account can stand in for one.
	return web.Options{
		Source: api, Namespace: namespace,
		Context:    cmp.Or(cluster.overrides.ClusterInfo.Server, cluster.overrides.CurrentContext, kubeconfig.CurrentContext),
		Namespaces: func(ctx context.Context) ([]string, error) { return namespaceNames(ctx, api) },
	}, nil
}

func namespaceNames(ctx context.Context, api *client.Client) (names []string, err error) {
	list, err := api.Core.Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, nil
}

func openBrowser(address string, note func(string)) {
	browser.Stdout, browser.Stderr = io.Discard, io.Discard
	if err := browser.OpenURL(address); err != nil {
		note(fmt.Sprintf("open the URL yourself, since no browser could be started: %v", err))
	}
}
