package main

import (
	"github.com/spf13/cobra"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/grow"
	"github.com/ringonce/ringonce/config"
)

func newTopicsGrow() *cobra.Command {
	var count int32
	var yes bool
	cmd := &cobra.Command{
		Use:     "grow --partitions N",
		Short:   "Raise the partition count, while the installation runs",
		Example: "  ringonce topics grow --partitions 24 --config ringonce.yaml",
		Args:    cobra.NoArgs,
		RunE: withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			grower, err := grow.Connect(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			defer grower.Close()
			if !yes {
				if err := askToProceed(cmd, "grow the installation"); err != nil {
					return err
				}
			}
			return grower.Grow(cmd.Context(), count)
		}),
	}
	cmd.Flags().Int32Var(&count, "partitions", 0, "the new count `N`, a multiple of today's")
	cmd.Flags().BoolVar(&yes, "yes", false, "go ahead without asking")
	return cmd
}
