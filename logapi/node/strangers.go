package node

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxStrangers bounds the connections that have not yet shown the log API's certificate.
const maxStrangers = 128

// strangers are those connections, oldest first. Any pod can open them, so a full list must not keep the log API out.
type strangers struct {
	mu    sync.Mutex
	conns []net.Conn
}

// track is an http.Server's ConnState. A connection leaves StateNew only after its handshake, or when it closes.
func (s *strangers) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state != http.StateNew {
		s.conns = slices.DeleteFunc(s.conns, func(c net.Conn) bool { return c == conn })
		return
	}
	s.conns = append(s.conns, conn)
	if len(s.conns) > maxStrangers {
		i := s.oldestOfBusiestHost()
		_ = s.conns[i].Close() // Its handshake fails either way.
		s.conns = slices.Delete(s.conns, i, i+1)
	}
}

func (s *strangers) oldestOfBusiestHost() int {
	counts, most := map[string]int{}, 0
	for _, conn := range s.conns {
		host := hostOf(conn)
		counts[host]++
		most = max(most, counts[host])
	}
	return slices.IndexFunc(s.conns, func(conn net.Conn) bool { return counts[hostOf(conn)] == most })
}

func hostOf(conn net.Conn) string {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String()) // A TCP address has both parts.
	return host
}
