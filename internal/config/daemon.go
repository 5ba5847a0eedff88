package config

import (
	"fmt"
	"net"
	"strconv"
)

// Daemon holds the settings that both programs have.
type Daemon struct {
	// MetricsBindAddress is HOST:PORT, or "0" for no server.
	MetricsBindAddress string  `yaml:"metricsBindAddress"`
	TLSCertFile        string  `yaml:"tlsCertFile"`
	TLSPrivateKeyFile  string  `yaml:"tlsPrivateKeyFile"`
	Logging            Logging `yaml:"logging"`
}

// Logging shapes the program's own log.
type Logging struct {
	Format    string `yaml:"format"`
	Verbosity int    `yaml:"verbosity"`
}

// Process implements Settings.
func (d Daemon) Process() Daemon { return d }

// Serves reports whether the metrics and probes are on.
func (d Daemon) Serves() bool { return d.MetricsBindAddress != "0" }

func (d Daemon) check(p *problems) {
	_, port, splitErr := net.SplitHostPort(d.MetricsBindAddress)
	_, portErr := strconv.ParseUint(port, 10, 16)
	p.require(!d.Serves() || splitErr == nil && portErr == nil, "metricsBindAddress",
		fmt.Sprintf("%q is not HOST:PORT, :PORT, or 0 for no server", d.MetricsBindAddress))
	p.require(d.TLSCertFile != "" || d.TLSPrivateKeyFile == "", "tlsCertFile", "is needed with tlsPrivateKeyFile")
	p.require(d.TLSPrivateKeyFile != "" || d.TLSCertFile == "", "tlsPrivateKeyFile", "is needed with tlsCertFile")
	p.require(d.Logging.Format == "text" || d.Logging.Format == "json", "logging.format",
		fmt.Sprintf("must be text or json, not %q", d.Logging.Format))
	p.require(d.Logging.Verbosity >= 0, "logging.verbosity", "must be 0 or more")
}
