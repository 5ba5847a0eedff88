package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/sweepd/sweepd/internal/config"
)

// SettingFlag is a flag that overrides one or more settings.
type SettingFlag struct {
	Name string
	// Fields are the settings' paths, such as finishedJobs.ttlAfterFailed.
	Fields []string
	Usage  string
	// Switch lets the flag stand alone, meaning true.
	Switch bool
}

// fileName refuses to be empty, or an unset shell variable would quietly bring the defaults, which keep fewer logs.
type fileName string

func (f *fileName) String() string { return string(*f) }
func (*fileName) Type() string     { return "FILE" }

func (f *fileName) Set(name string) error {
	if *f = fileName(name); name == "" {
		return errors.New("the file name is empty")
	}
	return nil
}

// addDropInFlag adds --config-dir to the commands of a program that reads the kubelet's files.
func addDropInFlag[S config.Settings](command *cobra.Command, defaults func() S) *fileName {
	dir := new(fileName)
	if (config.Source[S]{Defaults: defaults}).ReadsKubelet() {
		command.Flags().Var(dir, "config-dir", "the kubelet's drop-in `DIR` (default FILE.d beside a kubelet's file, if it exists)")
	}
	return dir
}

// SourceFlags adds --config and the given flags to command, and returns a
// function that tells, once they are parsed, where the settings come from.
// Without --config, fallback is read if it exists.
func SourceFlags[S config.Settings](command *cobra.Command, defaults func() S, fallback string, settings ...SettingFlag) func() config.Source[S] {
	flags := command.Flags()
	var path fileName
	flags.Var(&path, "config", "configuration `FILE`, YAML or JSON (default "+fallback+", if it exists)")
	dropIns := addDropInFlag(command, defaults)
	for _, setting := range settings {
		if setting.Switch {
			flags.Bool(setting.Name, false, setting.Usage)
		} else {
			flags.String(setting.Name, "", setting.Usage)
		}
	}
	return func() config.Source[S] {
		source := config.Source[S]{Defaults: defaults, Path: string(path), DropInDir: string(*dropIns)}
		if _, err := os.Lstat(fallback); path == "" && *dropIns == "" && err == nil {
			source.Path = fallback
		}
		for _, setting := range settings {
			for _, field := range setting.Fields {
				if flag := flags.Lookup(setting.Name); flag.Changed {
					source.Overrides = append(source.Overrides, config.Override{Flag: setting.Name, Field: field, Value: flag.Value.String()})
				}
			}
		}
		return source
	}
}
