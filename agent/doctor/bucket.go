package doctor

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/sweepd/sweepd/agent/nodeapi"
	"github.com/sweepd/sweepd/internal/config"
	"github.com/sweepd/sweepd/logstore/bucket"
)

// probeKey is the same for all nodes, since an agent cannot delete what it writes.
const probeKey = "doctor/probe"

// checkBucket writes a small object, as the agent would, and then tries what an agent should not be able to do.
func checkBucket(ctx context.Context, agent config.Agent, api *nodeapi.Client) []Finding {
	settings := agent.Bucket
	if !settings.IsOn() {
		return nil
	}
	if agent.ObserveOnly {
		return []Finding{warning("Nothing is uploaded while observeOnly is on", "Turn observeOnly off")}
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cluster, err := identityOf(ctx, settings, api)
	if err != nil {
		return []Finding{fault("The cluster's identity is not known, so nothing is uploaded: "+err.Error(),
			"Let the agent get the namespace "+bucket.IdentityNamespace+", or set bucket.cluster")}
	}
	client, err := bucket.New(settings, cluster)
	if err != nil {
		return []Finding{fault("Nothing is uploaded: "+err.Error(), "Correct the setting")}
	}
	defer client.Close()
	probe := []byte("Written by sweepd doctor. It may be deleted.\n")
	if err := client.Put(ctx, probeKey, bytes.NewReader(probe), int64(len(probe))); err != nil {
		return []Finding{explainRefusal(settings, client, err)}
	}

	var findings []Finding
	if extra := extraRights(ctx, client); len(extra) > 0 {
		findings = append(findings, warning("The agent's key can also "+strings.Join(extra, " and ")+", so whoever takes one node can do that to every namespace's logs",
			"Give the agents a key of their own that allows only s3:PutObject"))
	}
	if api != nil {
		if allowed, err := api.Allows(ctx, nodeapi.Access{Verb: "watch", Resource: "nodes"}); err == nil && !allowed {
			findings = append(findings, warning("The agent may not watch nodes, so a cordon does not lead to a flush", "Give its account the chart's ClusterRole"))
		}
	}
	return orOK(findings, "The agent can write to "+client.URL("")+", and can neither read, list nor delete")
}

func identityOf(ctx context.Context, settings config.Bucket, api *nodeapi.Client) (string, error) {
	switch {
	case settings.Cluster != "":
		return settings.Cluster, nil
	case api == nil:
		return "", errors.New("there is no API server")
	}
	return api.NamespaceUID(ctx, bucket.IdentityNamespace)
}

func extraRights(ctx context.Context, client *bucket.Client) (rights []string) {
	if _, _, err := client.Tail(ctx, probeKey, 1); err == nil {
		rights = append(rights, "read")
	}
	if _, err := client.Folders(ctx, ""); err == nil {
		rights = append(rights, "list")
	}
	if client.Delete(ctx, probeKey) == nil {
		rights = append(rights, "delete")
	}
	return rights
}

func explainRefusal(settings config.Bucket, client *bucket.Client, err error) Finding {
	name, _ := settings.Location()
	cause := func(what, remedy string) Finding { return fault(what+", so nothing is uploaded: "+err.Error(), remedy) }
	code, region := bucket.Code(err), bucket.RegionOf(err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isUnreached := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, bucket.ErrNoCredentials):
		return cause("The agent has no key", "Set bucket.agentSecret, or give the agent's service account a role by IRSA or EKS Pod Identity")
	case region != "" && region != bucket.Region(settings):
		return cause(fmt.Sprintf("The bucket is in the region %s, and not in %s", region, bucket.Region(settings)), "Set bucket.region to "+region)
	case code == "AuthorizationHeaderMalformed" || code == "PermanentRedirect" || code == "InvalidRegion":
		return cause("The bucket is not in the region "+bucket.Region(settings), "Correct bucket.region")
	case code == "NoSuchBucket":
		return cause("There is no bucket "+name, "Correct bucket.url, or create the bucket")
	case code == "InvalidAccessKeyId":
		return cause("The server does not know the access key", "Correct AWS_ACCESS_KEY_ID in the Secret, and check bucket.endpoint")
	case code == "SignatureDoesNotMatch":
		return cause("The secret key is wrong", "Correct AWS_SECRET_ACCESS_KEY in the Secret")
	case code == "RequestTimeTooSkewed":
		return cause("The node's clock is wrong", "Set the node's clock")
	case code == "AccessDenied":
		return cause("The key may not write there", "Allow s3:PutObject on "+client.URL("*")+". Check bucket.url too, and what the bucket's policy demands of bucket.encryption")
	case isUntrusted:
		return cause("The server's certificate is not trusted", "Give its CA in bucket.ca, or in bucket.caFile without the chart")
	case isUnreached || errors.Is(err, context.DeadlineExceeded):
		return cause("The server does not answer", "Check bucket.endpoint, and that no NetworkPolicy or firewall is in the way")
	}
	return cause("The server refuses the upload", "Check bucket.url, bucket.endpoint and bucket.encryption")
}
