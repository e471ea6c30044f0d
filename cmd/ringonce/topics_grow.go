package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/grow"
	"github.com/ringonce/ringonce/cmd/ringonce/internal/render"
	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// growCommand is one run of `ringonce topics grow`.
type growCommand struct {
	count       int32
	wait        time.Duration
	yes, asJSON bool
}

func newTopicsGrow() *cobra.Command {
	var c growCommand
	cmd := &cobra.Command{
		Use:   "grow --partitions N",
		Short: "Raise the partition count, while the installation runs",
		Long: `Raise the partition count to a multiple of today's. The topics, keys and effect ids stay the same, and
the processes keep running. The command must be able to reach their admin listeners.

The command first shows its plan, and asks. If it is interrupted, run it again. It also puts to use any
partitions that were added by hand. docs/guides/grow-the-partitions.md has all the steps.`,
		Example: "  ringonce topics grow --partitions 24 --config ringonce.yaml",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if c.count < 1 || c.count > partitioning.MaxCount {
				return fmt.Errorf("give --partitions a multiple of today's count, up to %d", partitioning.MaxCount)
			}
			if c.wait <= 0 {
				return errors.New("--wait must be more than zero")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			err = grow.NamePermissions(c.run(cmd, cfg))
			if _, isUsage := errors.AsType[usageError](err); isUsage {
				return err
			}
			return asFailure(err)
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&c.count, "partitions", 0, "the new count `N`, which must be a multiple of today's")
	flags.BoolVar(&c.yes, "yes", false, "go ahead without asking")
	flags.DurationVar(&c.wait, "wait", time.Minute, "give up if a partition has not run for this `DURATION`")
	flags.BoolVar(&c.asJSON, "json", false, "print the plan as JSON, or with --yes the result")
	return cmd
}

func (c *growCommand) run(cmd *cobra.Command, cfg *config.Config) error {
	var progress stepProgress
	defer progress.clear()
	grower, err := grow.Connect(cmd.Context(), cfg, grow.Options{
		Wait: c.wait,
		Step: func(text string) {
			progress.clear()
			cmd.PrintErrln(text)
		},
		Reading: func(done, total int64) {
			progress.show(fmt.Sprintf("reading %d offsets of a changelog", total), done, total)
		},
	})
	if err != nil {
		return err
	}
	defer grower.Close()
	makePlan := func() (*grow.Plan, error) {
		defer progress.clear()
		plan, err := grower.Plan(cmd.Context(), c.count)
		if err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", err)
		}
		return plan, nil
	}
	plan, err := makePlan()
	if err != nil {
		return err
	}
	if plan.State != grow.Done && !c.yes {
		if err := c.confirm(cmd, plan); err != nil {
			return err
		}
		// The question may have waited for a long time.
		if plan, err = makePlan(); err != nil {
			return err
		}
	}
	if plan.State != grow.Done {
		if err := grower.Grow(cmd.Context(), plan); err != nil {
			return fmt.Errorf("%w\nthe growth is unfinished, and the installation works on; run this command again to finish it", err)
		}
	}
	return c.print(cmd, plan, render.Grown(plan, cfg.Kafka.Partitions))
}

// confirm shows the plan, and returns an error unless a person then agrees to it.
func (c *growCommand) confirm(cmd *cobra.Command, plan *grow.Plan) error {
	if err := c.print(cmd, plan, render.GrowthPlan(plan)); err != nil {
		return err
	}
	return askToProceed(cmd, fmt.Sprintf("grow the installation to %d partitions", plan.To))
}

// print prints a plan as a line of JSON under --json, and otherwise prints the text.
func (c *growCommand) print(cmd *cobra.Command, plan *grow.Plan, text string) error {
	if c.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(plan)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}
