package txn

import (
	"os"
	"os/signal"
	"syscall"

	"portcullis/hooks/process"
	"portcullis/unitstate/diag"
)

// signalHold keeps a dropped connection or a first interrupt from stopping a
// change halfway. A second interrupt ends the process; sync then finishes the work.
type signalHold struct{ signals chan os.Signal }

func (h *signalHold) hold(console diag.Console) {
	h.signals = make(chan os.Signal, 1)
	process.Catch(h.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func(signals <-chan os.Signal) {
		interrupted := false
		for sig := range signals {
			switch {
			case sig == syscall.SIGHUP:
			case interrupted:
				console.Warn("stopped halfway; finish the change with: portcullis sync")
				console.Interrupted()
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			default:
				interrupted = true
				console.Note("finishing the change first; interrupt again to stop halfway")
				console.Interrupted()
			}
		}
	}(h.signals)
}

// release gives the signals their usual effect again. It does nothing unless they are held.
func (h *signalHold) release() {
	if h.signals != nil {
		signal.Stop(h.signals)
		close(h.signals)
	}
}
