package render

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/ringonce/ringonce/internal/admin/api"
)

// incompleteCallLists names the partitions that lack a call list, and says what the first of them waits for.
func incompleteCallLists(partitions []api.Partition) string {
	var numbers []string
	var problem string
	for _, p := range partitions {
		if p.CallLists != nil && !p.CallLists.Complete {
			numbers = append(numbers, strconv.Itoa(int(p.Partition)))
			problem = cmp.Or(problem, p.CallLists.Problem)
		}
	}
	if len(numbers) == 0 {
		return ""
	}
	text := fmt.Sprintf("Until their call lists are complete, these new partitions send each event through the earlier ones: %s\n",
		strings.Join(numbers, ","))
	if problem != "" {
		text += "  Waiting because " + Text(problem) + "\n"
	}
	return text
}
