package kubelet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/sweepd/sweepd/agent/nodeapi"
)

// ownAddress returns where this node's kubelet listens. It takes no name, since DNS could lead anywhere.
func ownAddress(node nodeapi.Node, inPod bool) (netip.AddrPort, error) {
	var listed []netip.Addr
	for _, kind := range []string{"InternalIP", "ExternalIP"} {
		for _, entry := range node.Status.Addresses {
			if address, err := netip.ParseAddr(entry.Address); err == nil && entry.Type == kind {
				listed = append(listed, address)
			}
		}
	}
	port := node.Status.DaemonEndpoints.KubeletEndpoint.Port
	if len(listed) == 0 || port == 0 {
		// A new node has none until its cloud provider has seen it.
		return netip.AddrPort{}, errors.New("the Node has no address for its kubelet yet")
	}
	if inPod {
		return netip.AddrPortFrom(listed[0], port), nil
	}
	interfaces, err := net.InterfaceAddrs()
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("list this machine's addresses: %w", err)
	}
	for _, address := range listed {
		if slices.ContainsFunc(interfaces, func(own net.Addr) bool { return holds(own, address) }) {
			return netip.AddrPortFrom(address, port), nil
		}
	}
	return netip.AddrPort{}, lasting(fmt.Errorf("none of the Node's addresses %v is this machine's: check --node-name", listed))
}

func holds(own net.Addr, address netip.Addr) bool {
	network, ok := own.(*net.IPNet)
	return ok && network.IP.Equal(address.AsSlice())
}
