package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ringonce/ringonce/internal/kafka"
)

func newTopics() *cobra.Command {
	return group("topics", "Create, check, grow, back up, restore and copy ringonce's Kafka topics",
		newTopicsCreate(), newTopicsCheck(), newTopicsGrow(), newTopicsBackup(), newTopicsRestore(), newTopicsCopy())
}

func newTopicsCreate() *cobra.Command {
	return &cobra.Command{
		Use:     "create",
		Short:   "Create a new installation's topics and secret, then check the topics",
		Example: "  ringonce topics create --config ringonce.yaml",
		Args:    cobra.NoArgs,
		RunE: withCluster(func(cmd *cobra.Command, cluster *kafka.Cluster, _ []string) error {
			created, err := cluster.Install(cmd.Context())
			// Some topics may have been created before an error.
			for _, topic := range created {
				fmt.Println("created", topic)
			}
			if err != nil {
				return err
			}
			return checkTopics(cmd, cluster, false)
		}),
	}
}

func newTopicsCheck() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Check that the Kafka cluster and the topics have the settings that ringonce needs",
		Example: "  ringonce topics check --config ringonce.yaml",
		Args:    cobra.NoArgs,
		RunE: withCluster(func(cmd *cobra.Command, cluster *kafka.Cluster, _ []string) error {
			return checkTopics(cmd, cluster, asJSON)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each finding as a line of JSON")
	return cmd
}

// checkTopics prints what is wrong with the cluster and the topics. It returns an error if any
// finding is more than a warning.
func checkTopics(cmd *cobra.Command, cluster *kafka.Cluster, asJSON bool) error {
	report, err := cluster.Check(cmd.Context())
	if err != nil {
		return err
	}
	for _, finding := range report.Findings {
		if !asJSON {
			fmt.Printf("%s: %s\n", finding.Severity, finding)
			continue
		}
		if err := json.NewEncoder(cmd.OutOrStdout()).Encode(finding); err != nil {
			return err
		}
	}
	if report.Failed() {
		return errors.New("ringonce's guarantees would not hold on these topics; fix the errors above")
	}
	if !asJSON {
		fmt.Println("the topics are as the guarantees need")
	}
	return nil
}
