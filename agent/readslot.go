package agent

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sweepd/sweepd/internal/pause"
)

const (
	// ReadSlots is how many readers may run at once.
	ReadSlots = 6
	// PodReadSlots names the slots of the agent's pod.
	PodReadSlots = "@sweepd-logs"

	slotTimeout = time.Second
	maxSlotWait = 10 * time.Second
	leave       = 'L'
)

// TakeReadSlot bounds how many `sweepd logs` run in the agent's pod, where they share its memory limit.
// It holds one of the slots of that name until ctx ends, and calls evicted if a newer reader needs the slot.
//
// An interrupted `kubectl exec` leaves its command running, and nothing tells the command so. Refusing newcomers
// would soon refuse everybody, so the oldest reader gives way. A slot is an abstract socket: it belongs to the
// pod's network namespace, needs no writable file, and is free again however its holder ends.
func TakeReadSlot(ctx context.Context, name string, evicted func()) error {
	for deadline := time.Now().Add(maxSlotWait); time.Now().Before(deadline); {
		for slot := range ReadSlots {
			if listener, err := net.Listen("unix", slotAddress(name, slot)); err == nil {
				context.AfterFunc(ctx, func() { _ = listener.Close() })
				go holdSlot(listener, uptime(), evicted)
				return nil
			}
		}
		evictOldest(name)
		if !pause.For(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("%d other readers run in the agent's pod, which has memory for no more; try again, or use kubectl sweepd logs", ReadSlots)
}

func slotAddress(name string, slot int) string { return fmt.Sprint(name, "-", slot) }

// uptime orders the readers whatever the clock does.
func uptime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // That clock always exists.
	return now.Nano()
}

// holdSlot tells each caller since when it has held the slot, and hears whether to leave.
func holdSlot(listener net.Listener, since int64, evicted func()) {
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		go answerSlot(caller, since, evicted)
	}
}

func answerSlot(caller net.Conn, since int64, evicted func()) {
	defer caller.Close()
	if binary.Write(caller, binary.BigEndian, since) != nil {
		return
	}
	var order byte
	if binary.Read(caller, binary.BigEndian, &order) == nil && order == leave {
		evicted()
	}
}

// evictOldest does nothing if a slot has become free meanwhile.
func evictOldest(name string) {
	var oldest net.Conn
	var oldestSince int64
	for slot := range ReadSlots {
		holder, err := net.DialTimeout("unix", slotAddress(name, slot), slotTimeout)
		if err != nil {
			return
		}
		defer holder.Close()
		_ = holder.SetReadDeadline(time.Now().Add(slotTimeout)) // A Unix socket supports it.
		var since int64
		if binary.Read(holder, binary.BigEndian, &since) == nil && (oldest == nil || since < oldestSince) {
			oldest, oldestSince = holder, since
		}
	}
	if oldest != nil {
		_, _ = oldest.Write([]byte{leave}) // It fails only if the holder has left.
	}
}
