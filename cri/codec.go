package cri

import (
	"fmt"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// answerBuffers fit a listing. gRPC's own pool has no size between 32 KiB and 1 MiB, and clears the whole buffer for each answer.
var answerBuffers = mem.NewTieredBufferPool(32<<10, 64<<10, 128<<10, 256<<10, 512<<10, 1<<20)

// codec is gRPC's for protobuf, with smaller buffers, and without a copy of a listing.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2("proto")} }

// Unmarshal implements encoding.CodecV2.
func (codec) Unmarshal(data mem.BufferSlice, reply any) error {
	buffer := data.MaterializeToBuffer(answerBuffers)
	defer buffer.Free()
	switch reply := reply.(type) {
	case *listing:
		reply.containers, reply.err = decodeListing(buffer.ReadOnlyData())
		return nil
	case proto.Message:
		return proto.Unmarshal(buffer.ReadOnlyData(), reply)
	}
	return fmt.Errorf("%T is no answer of the runtime", reply)
}
