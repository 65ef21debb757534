// Postern is a gateway for payment callbacks. Start with "postern dev".
package main

import (
	"os"

	"github.com/postern/postern/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
