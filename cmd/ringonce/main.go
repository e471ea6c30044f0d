// Command ringonce turns call events that arrive at least once, in any order,
// into effects that happen once and in order.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ringonce/ringonce/config"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// failure is an error in doing the work. Any other comes from the command line
// or the configuration.
type failure struct{ error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := newRoot().ExecuteContext(ctx)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, err)
	if _, failed := errors.AsType[failure](err); failed {
		os.Exit(exitFailed)
	}
	os.Exit(exitUsage)
}

func newRoot() *cobra.Command {
	root := group("ringonce", "Turn call events that repeat and overtake into effects that happen once, in order",
		newDev(), newRun(), newConfig(), newTopics(), newTail(), newExplain(), newImport(),
		newStatus(), newCall(), newOperation(), newDead(), newDestination(), newRewind(), newResend(), newAudit(),
		newReport(), newDrill(), newVersion())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = thisBuild().Version
	root.SetVersionTemplate(thisBuild().String())
	root.PersistentFlags().String("config", "", "the configuration `FILE`; without one, the defaults")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	completeValues(root)
	return root
}

// group is a command that only has others under it. Cobra would answer a wrong
// name with the help and exit code 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New(strings.TrimSpace(cmd.UsageString()))
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), near[0])
			}
			return fmt.Errorf("unknown command %q; see `%s --help`", args[0], cmd.CommandPath())
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

func configPath(cmd *cobra.Command) string { return cmd.Flag("config").Value.String() }

func loadConfig(cmd *cobra.Command) (*config.Config, error) {
	if path := configPath(cmd); path != "" {
		return config.Load(path)
	}
	return config.Parse("the defaults", nil)
}

// withConfig makes a command's work from a function whose errors are failures.
func withConfig(work func(cmd *cobra.Command, cfg *config.Config, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		return asFailure(work(cmd, cfg, args))
	}
}

func asFailure(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}
