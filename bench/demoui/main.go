// Command demoui opens the page of `kubectl sweepd ui` on a made-up shop, whose pods run on the embedded runtime beside a real agent.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	launcher "github.com/pkg/browser"

	"github.com/sweepd/sweepd/test/browser"
	"github.com/sweepd/sweepd/test/program"
	"github.com/sweepd/sweepd/test/sample"
)

func main() {
	screenshot := flag.String("screenshot", "", "write a picture of the page to `FILE` with Chromium, and end")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	succeeded := program.Standalone(func(t program.T) {
		fmt.Println("Building the agent, and opening the shop...")
		node := sample.NewNode(t)
		node.OpenShop()
		address, _ := node.Serve(t, node, sample.Shop)
		if *screenshot != "" {
			takeScreenshot(t, address, *screenshot)
			return
		}
		fmt.Printf("\n%s\n\nThe URL works once. Try the query: timeout level>=warn. Ctrl-C ends the demo.\n", address)
		launcher.Stdout, launcher.Stderr = io.Discard, io.Discard
		go func() { _ = launcher.OpenURL(address) }() // The user has the URL.
		<-ctx.Done()
	})
	stop()
	if !succeeded {
		os.Exit(1)
	}
}

// takeScreenshot shows the start of the shop's trouble, with a line unfolded.
func takeScreenshot(t program.T, address, path string) {
	tab := browser.Start(t).Open(t, address)
	tab.Resize(1400, 940, 1.5)
	tab.Await("#total", "lines")
	tab.Enter("#query", "timeout OR slow OR FATAL")
	tab.Await("mark", "slow")
	tab.Await("#total", "lines")
	tab.Drag("#bars", 0.6, 0.85)
	tab.Await("#start", "The range starts here")
	tab.Await("#total", "lines")
	tab.Click(".row:nth-child(1 of .warn) .time", "")
	tab.Await(".fields", "user.id")
	tab.Screenshot(path)
}
