package operator

import (
	"fmt"
	"strconv"
	"time"

	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

// historyLines is how many of a commit's changes the table shows.
const historyLines = 8

type historyEntry struct {
	Generation uint64    `json:"generation" yaml:"generation"`
	Time       time.Time `json:"time" yaml:"time"`
	Reason     string    `json:"reason" yaml:"reason"`
	// Changes is empty for the oldest that is kept, whose predecessor is gone.
	Changes []string `json:"changes" yaml:"changes"`
}

func historyCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:     "history",
		Summary:  "List the recent commits and what each changed",
		Details:  "The last 50 are kept. Config and stored values are named but never shown.",
		Examples: []string{"portcullis history"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag()},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			entries, before := []historyEntry{}, unitstate.New()
			for _, state := range h.Store.History() {
				entry := historyEntry{Generation: state.Commit.Generation, Time: state.Commit.Time, Reason: state.Commit.Reason, Changes: []string{}}
				if state.Commit.Generation == before.Commit.Generation+1 {
					entry.Changes = append(entry.Changes, unitstate.Difference(before, state)...)
				}
				entries, before = append(entries, entry), state
			}
			// The history is listed even when the state is damaged, which is when it matters most.
			_, stateErr := h.Store.Load()
			if len(entries) == 0 && stateErr == nil {
				noteEmpty(c, h, "commits")
			}
			if err := cmdline.Print(c, entries, func(p *cmdline.Page) { printHistory(p, entries) }); err != nil {
				return err
			}
			return stateErr
		}),
	}
}

func printHistory(p *cmdline.Page, entries []historyEntry) {
	if len(entries) > 0 {
		p.Table("Commit", "Time", "Reason", "Changes")
	}
	for _, entry := range entries {
		lines := entry.Changes
		if len(lines) > historyLines {
			lines = append(lines[:historyLines-1:historyLines-1], fmt.Sprintf("and %d more (see --format yaml)", len(lines)-historyLines+1))
		}
		lead := []string{strconv.FormatUint(entry.Generation, 10), entry.Time.Format(time.RFC3339), entry.Reason}
		if len(lines) == 0 {
			p.Row(lead...)
		}
		for _, line := range lines {
			p.Row(append(lead, line)...)
			lead = make([]string, len(lead))
		}
	}
}
