package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/transfer"
	"github.com/ringonce/ringonce/config"
)

func newTopicsCopy() *cobra.Command {
	var options transfer.Options
	var oldPath, since, scratch string
	var oldConfig *config.Config
	cmd := &cobra.Command{
		Use:   "copy --from FILE",
		Short: "Move an installation to another cluster, or copy its events to a new installation",
		Long: `Copy from the old topics, whose configuration is --from, to the new topics, whose configuration is
--config. With --state, the installation itself moves, with its secret and its state. Without it, a new
installation gets only the events. To get more partitions, use "ringonce topics grow" instead.

Follow docs/guides/move-to-another-cluster.md: in another order, the steps can bill calls twice.`,
		Example: "  ringonce topics copy --from old.yaml --config new.yaml --state",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) (err error) {
			if oldPath == "" {
				return errors.New("name the old installation's configuration with --from; docs/guides/move-to-another-cluster.md has the steps")
			}
			if options.Since, err = parseSince(since); err != nil {
				return err
			}
			oldConfig, err = config.Load(oldPath)
			return err
		},
		RunE: withConfig(func(cmd *cobra.Command, cfg *config.Config, _ []string) (err error) {
			if options.ScratchIn, err = scratchDir(scratch, cfg); err != nil {
				return err
			}
			progress := newProgress()
			options.Progress = progress.show
			copied, err := transfer.Copy(cmd.Context(), oldConfig, cfg, options)
			progress.close()
			if err != nil {
				return err
			}
			what := counted(int(copied.Events), "event")
			if copied.HasState {
				what = "the secret, the state and " + what
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "copied", what)
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&oldPath, "from", "", "the old installation's configuration `FILE`")
	flags.BoolVar(&options.State, "state", false, "copy the secret and the state to new topics, and then the events that are unread")
	flags.BoolVar(&options.Settled, "settled", false, "copy only the events that have had their effects in the old installation")
	flags.StringVar(&since, "since", "", "copy only the events from this `TIME` on, "+timeExamples)
	flags.BoolVar(&options.Force, "force", false, "copy although effects may then be repeated or lost")
	flags.StringVar(&scratch, "scratch", "", scratchUsage)
	excludeEachOther(cmd, "settled", "since")
	excludeEachOther(cmd, "settled", "state")
	return cmd
}
