package doctor

import (
	"context"
	"strings"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/config"
)

// checkAPI asks the API server whether the agent may do what its settings need.
func checkAPI(ctx context.Context, settings config.Agent, api *nodeapi.Client, failure error) []Finding {
	const consequence = "so no pod is taken for gone and nothing is reported"
	reports := settings.Report.Interval > 0
	switch {
	case api == nil && failure == nil && settings.GC.Interval == 0 && !reports:
		return []Finding{ok("There are no credentials, and collection and reporting are off")}
	case failure != nil:
		return []Finding{fault("The credentials cannot be used, "+consequence+": "+failure.Error(), "Correct the kubeconfig")}
	case api == nil:
		return []Finding{warning("There is no kubeconfig or service account, "+consequence, "Give --kubeconfig, or run in the agent's pod")}
	}

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	denied, err := deniedOf(ctx, api, neededAccess(reports))
	if err != nil {
		return []Finding{fault("Asking the API server fails, "+consequence+": "+err.Error(),
			"Check the credentials, and that no NetworkPolicy or firewall is in the way")}
	}
	var findings []Finding
	if len(denied) > 0 {
		findings = append(findings, fault("The agent may not "+strings.Join(denied, ", "), "Give its account the chart's ClusterRole"))
	}
	if _, err := api.Node(ctx); err != nil {
		findings = append(findings, fault("The Node cannot be read, "+consequence+": "+err.Error(), "Check --node-name or NODE_NAME"))
	}
	if reports {
		if err := api.CheckReportCRD(ctx); err != nil {
			findings = append(findings, fault("The cluster has no NodeReports: "+err.Error(),
				"Apply the CRD from the chart's crds folder, or set report.interval to 0s"))
		}
	}
	return orOK(findings, "The API server knows this Node, and allows what the agent needs")
}

func neededAccess(reports bool) []nodeapi.Access {
	needed := []nodeapi.Access{{Verb: "list", Resource: "pods"}, {Verb: "watch", Resource: "pods"}, {Verb: "get", Resource: "nodes"}}
	if !reports {
		return needed
	}
	for _, verb := range []string{"get", "create", "update"} {
		needed = append(needed, nodeapi.Access{Verb: verb, Group: "sweepd.io", Resource: "nodereports"})
	}
	return append(needed, nodeapi.Access{Verb: "create", Resource: "events"})
}

func deniedOf(ctx context.Context, api *nodeapi.Client, needed []nodeapi.Access) (denied []string, err error) {
	for _, access := range needed {
		allowed, err := api.Allows(ctx, access)
		if err != nil {
			return nil, err
		}
		if !allowed {
			denied = append(denied, access.Verb+" "+access.Resource)
		}
	}
	return denied, nil
}
