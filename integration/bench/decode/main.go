// Command decode decodes a JSON file with the standard library, and does nothing with it.
package main

import (
	"encoding/json"
	"fmt"
	"os"
)

func main() {
	var value any
	text, err := os.ReadFile(os.Args[1])
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
