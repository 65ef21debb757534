package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// confirmFlags adds the flags of a command that shows what it will do, and then asks.
func confirmFlags(command *cobra.Command) (yes *bool) {
	yes = command.Flags().BoolP("yes", "y", false, "do not ask")
	command.Flags().Bool("dry-run", false, "only show what would be done, and change nothing")
	command.Flags().String("if-match", "", ifMatchHelp)
	command.MarkFlagsMutuallyExclusive("dry-run", "if-match")
	return yes
}

// canAsk reports whether a person is there to answer.
func (a *app) canAsk() bool {
	input, ok := a.stdin.(io.Writer)
	return ok && isTerminal(input) && isTerminal(a.stderr)
}

// confirm returns nil if the user agrees to what was counted under that digest.
func (a *app) confirm(question, digest string) error {
	if !a.canAsk() {
		return usagef("nothing was changed; to go on, add --yes, or --if-match %s for exactly what is shown", digest)
	}
	fmt.Fprint(a.stderr, question+" [y/N] ")
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // No answer is a no.
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was changed")
	}
	return nil
}
