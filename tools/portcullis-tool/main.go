// Command portcullis-tool answers as every hook tool inside hooks, and starts far
// sooner than portcullis. See package lean.
package main

import (
	"os"

	"portcullis/tools/lean"
)

func main() { os.Exit(lean.Main()) }
