package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/render"
	"github.com/ringonce/ringonce/internal/admin/api"
)

func newDead() *cobra.Command {
	cmd := group("dead", "List and decide dead letters: the events and deliveries that need a person",
		newDeadList(), newDeadShow(), newDeadRequest(), newDeadApprove(), newDeadConfirm(), newDeadDiscard())
	cmd.Long = `A dead letter is an event that ringonce could not apply, or an effect or operation that it could
not deliver. It waits until a person approves, confirms or discards it.

"ringonce dead show ID" gives a dead letter's cause, and the command for each of your choices.`
	return cmd
}

func newDeadList() *cobra.Command {
	var status string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List dead letters, oldest first",
		Long: `List dead letters, oldest first. Each line has the id, the time when the dead letter was opened,
its status, its call and its cause.

A dead letter's status is open, requested, redriving, resolved or discarded. --status takes one of
those, or "undecided" (open or requested), "unclosed" (undecided or redriving) or "any".`,
		Example: `  ringonce dead list
  ringonce dead list --destination billing --since 3d --status any`,
		Args: cobra.NoArgs,
	}
	addFilterFlags(cmd)
	cmd.Flags().StringVar(&status, "status", string(api.Unclosed), "only dead letters with this `STATUS`")
	return withAdminAPI(cmd, func(a *adminCommand, _ []string) error {
		filter, _, err := parseFilterFlags(cmd, status)
		if err != nil {
			return err
		}
		found := false
		err = a.client.EachLetter(cmd.Context(), filter, func(letter *api.Letter) error {
			found = true
			return printAs(a, letter, render.DeadLetterLine)
		})
		if err != nil {
			return err
		}
		if !found && !a.asJSON {
			cmd.PrintErrln("There are no such dead letters.")
		}
		return nil
	})
}

func newDeadShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a dead letter's cause, payload, attempts and history, and how to decide it",
		Args:  oneArgument("dead letter"),
	}
	return withAdminAPI(cmd, func(a *adminCommand, args []string) error {
		letter, err := a.client.Letter(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		me, err := a.client.Me(cmd.Context())
		if err != nil {
			return err
		}
		return printAs(a, &letter, func(l *api.Letter) string { return render.DeadLetterDetail(l, &me) })
	})
}

// filterFlags select dead letters. Each flag has the name of the API's parameter that it sets.
var filterFlags = []struct{ name, usage string }{
	{name: "reason", usage: "only dead letters with this `REASON`, such as key_conflict or destination_rejected"},
	{name: "destination", usage: "only dead letters of deliveries to the destination with this `NAME`"},
	{name: "source", usage: "only dead letters of events from the source with this `NAME`"},
	{name: "via", usage: "only dead letters of ends that reconciling has read from this `LIST`: provider_api or provider_file"},
	{name: "call", usage: "only dead letters of the call with this `SID`"},
	{name: "since", usage: "only dead letters opened at this `TIME` or later, " + timeExamples},
	{name: "until", usage: "only dead letters opened before this `TIME`"},
}

func addFilterFlags(cmd *cobra.Command) {
	for _, flag := range filterFlags {
		cmd.Flags().String(flag.name, "", flag.usage)
	}
}

// parseFilterFlags returns the filter for the dead letters that have the given status and match the
// filter flags. It also reports whether the user gave any of those flags.
func parseFilterFlags(cmd *cobra.Command, status string) (filter api.LetterFilter, anyGiven bool, err error) {
	var names []string
	for _, flag := range filterFlags {
		names = append(names, flag.name)
	}
	query := queryFromFlags(cmd, names...)
	anyGiven = len(query) > 0
	query.Set("status", status)
	filter, err = api.ParseLetterFilter(query, time.Now())
	if err != nil {
		// The error starts with the parameter's name, which is also the flag's name.
		return filter, false, usagef("--%w", err)
	}
	return filter, anyGiven, nil
}
