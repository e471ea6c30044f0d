package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ringonce/ringonce/config"
)

func newConfig() *cobra.Command {
	return group("config", "Work with the configuration", &cobra.Command{
		Use:   "check --config FILE",
		Short: "Validate the file, without connecting to anything",
		Args:  cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if configPath(cmd) == "" {
				return errors.New("name the file to check: ringonce config check --config FILE")
			}
			return nil
		},
		RunE: withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			for _, warning := range cfg.Warnings() {
				cmd.PrintErrln("warning:", warning)
			}
			sources := "no sources"
			if len(cfg.Sources) > 0 {
				sources = "sources: " + strings.Join(slices.Sorted(maps.Keys(cfg.Sources)), ", ")
			}
			if len(cfg.Destinations) > 0 {
				sources += "; destinations: " + strings.Join(slices.Sorted(maps.Keys(cfg.Destinations)), ", ")
			}
			if len(cfg.Operations.Kinds) > 0 {
				sources += "; kinds: " + strings.Join(slices.Sorted(maps.Keys(cfg.Operations.Kinds)), ", ")
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s is valid; %s\n", configPath(cmd), sources)
			return err
		}),
	})
}
