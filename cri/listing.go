package cri

import (
	"context"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// The numbers of the fields that a listing needs, from CRI's api.proto.
const (
	containersField = 1

	idField        = 1
	sandboxField   = 2
	metadataField  = 3
	stateField     = 6
	createdAtField = 7
	labelsField    = 8

	nameField    = 1
	attemptField = 2

	keyField   = 1
	valueField = 2
)

var errMalformed = errors.New("ListContainers: the runtime's answer is malformed")

// listing is the answer to ListContainers. gRPC would report the codec's error as a broken stream.
type listing struct {
	containers []Container
	err        error
}

// Containers lists containers in every state. It picks its few fields from the answer's bytes, since
// decoding every container's labels, annotations and image was a quarter of an idle agent's work.
func (c *Client) Containers(ctx context.Context, filter Filter) ([]Container, error) {
	request := &runtimeapi.ListContainersRequest{Filter: &runtimeapi.ContainerFilter{LabelSelector: filter.labels()}}
	var reply listing
	if err := c.connection.Invoke(ctx, runtimeapi.RuntimeService_ListContainers_FullMethodName, request, &reply); err != nil {
		return nil, err
	}
	if reply.err == nil && filter == (Filter{}) {
		c.dialer.review(ctx, len(reply.containers) > 0)
	}
	return reply.containers, reply.err
}

func decodeListing(message []byte) ([]Container, error) {
	var d decoder
	count := 0
	d.eachField(message, func(field) { count++ })
	containers := make([]Container, 0, count)
	d.eachField(message, func(f field) {
		if f.number == containersField {
			containers = append(containers, d.container(f.bytes))
		}
	})
	if d.isMalformed {
		return nil, errMalformed
	}
	return containers, nil
}

// field has bytes or an integer, depending on its type.
type field struct {
	number  protowire.Number
	bytes   []byte
	integer uint64
}

type decoder struct{ isMalformed bool }

func (d *decoder) eachField(message []byte, visit func(field)) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			d.isMalformed = true
			return
		}
		f, value := field{number: number}, message[protowire.SizeTag(number):size]
		if kind == protowire.BytesType {
			f.bytes, _ = protowire.ConsumeBytes(value) // ConsumeField has checked it.
		} else {
			f.integer, _ = protowire.ConsumeVarint(value)
		}
		visit(f)
		message = message[size:]
	}
}

func (d *decoder) container(message []byte) Container {
	c := Container{State: Created} // The state's zero value is left out.
	d.eachField(message, func(f field) {
		switch f.number {
		case idField:
			c.ID = string(f.bytes)
		case sandboxField:
			c.SandboxID = string(f.bytes)
		case metadataField:
			d.metadata(f.bytes, &c)
		case stateField:
			c.State = stateOf(runtimeapi.ContainerState(f.integer))
		case createdAtField:
			c.CreatedAt = timeOf(int64(f.integer))
		case labelsField:
			d.label(f.bytes, &c.Pod)
		}
	})
	return c
}

func (d *decoder) metadata(message []byte, c *Container) {
	d.eachField(message, func(f field) {
		switch f.number {
		case nameField:
			c.Name = string(f.bytes)
		case attemptField:
			c.Attempt = int(uint32(f.integer))
		}
	})
}

func (d *decoder) label(entry []byte, pod *Pod) {
	var key, value []byte
	d.eachField(entry, func(f field) {
		switch f.number {
		case keyField:
			key = f.bytes
		case valueField:
			value = f.bytes
		}
	})
	switch string(key) {
	case namespaceLabel:
		pod.Namespace = string(value)
	case podNameLabel:
		pod.Name = string(value)
	case podUIDLabel:
		pod.UID = string(value)
	}
}
