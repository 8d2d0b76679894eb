package operator

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"portcullis/hooks/bundle"
	"portcullis/hooks/lifecycle"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

func deployBundle(c *cmdline.Call, h *host.Host) error {
	if len(c.Args) > 1 {
		return cmdline.Usagef("unrecognized args: %q", c.Args[1:])
	}
	if c.IsSet("storage") {
		return cmdline.Usagef("options provided but not supported when deploying a bundle: --storage; deploy that application by itself first")
	}
	for _, flag := range []string{"num-units", "config", "resource"} {
		if c.IsSet(flag) {
			return cmdline.Usagef("options provided but not supported when deploying a bundle: --%s; put the setting in an --overlay file", flag)
		}
	}
	return h.Lifecycle.DeployBundle(c.Context, c.Args[0], lifecycle.BundleOptions{Overlays: c.Strings("overlay"), Charms: c.String("charms"), NoHooks: c.Bool("no-hooks")})
}

func exportBundleCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "export-bundle",
		Summary: "Write the applications and their relations as a bundle",
		Details: `Charms and resources are named by the paths that they came from. Any exposure
but a bare "expose" goes into a second document, an overlay. Spaces are no part
of a bundle: add them before deploying it elsewhere.`,
		Examples: []string{"portcullis export-bundle --filename bundle.yaml"},
		Flags: []cmdline.Flag{
			{Name: "filename", Value: "FILE", Usage: "Write it to FILE, readable only by you"},
			{Name: "include-charm-defaults", Usage: "Include the options that have their default"},
			modelFlag(),
		},
		Run: viewing(func(c *cmdline.Call, h *host.Host, state *unitstate.State) error {
			base, overlay, err := bundle.Export(state, c.Bool("include-charm-defaults"))
			if err != nil && len(state.Applications) > 0 {
				return err
			} else if err != nil {
				return fmt.Errorf("%w\nlooked in %s; %s", err, h.Store.Dir(), unitstate.NothingDeployed)
			}
			for _, r := range state.Relations {
				if r.IsRemote() {
					c.Note("relation %q is left out, as its other side is remote; make it again with: portcullis integrate --remote", r)
				}
			}
			var out bytes.Buffer
			err = cmdline.WriteYAML(&out, base)
			if err == nil && len(overlay.Applications) > 0 {
				out.WriteString("--- # overlay.yaml\n")
				err = cmdline.WriteYAML(&out, overlay)
			}
			text := out.Bytes()
			if file := c.String("filename"); err == nil && file != "" {
				err, text = writePrivate(file, text), []byte("Bundle successfully exported to "+file+"\n")
			}
			if err != nil {
				return err
			}
			return c.Output(text)
		}),
	}
}

// writePrivate writes a file that may hold secrets. A link, pipe or device such
// as /dev/stdout is written through, as with ">", and never replaced.
func writePrivate(path string, text []byte) error {
	const private = 0o600
	if info, err := os.Lstat(path); err != nil || info.Mode().IsRegular() {
		return disk.WriteFile(path, text, disk.Attrs{Mode: private})
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, private)
	if err == nil {
		if info, statErr := f.Stat(); statErr == nil && info.Mode().IsRegular() {
			err = f.Chmod(private)
		}
		if err == nil {
			_, err = f.Write(text)
		}
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the bundle: %w%s", err, disk.Fix(err))
	}
	return nil
}
