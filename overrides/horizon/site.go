package horizon

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/probe"
)

// TreePath is the folder that Horizon is pointed at while overrides are on.
const TreePath = "/etc/openstack-dashboard/policy.d"

// Site is the policy that Horizon enforces under some Settings, laid out so that
// its files with relative paths can be copied to TreePath and mean the same there.
type Site struct {
	enforcer.Policies
	// Folder is POLICY_FILES_PATH, with links followed.
	Folder string
	// Moved maps entries of the settings to those that must replace them in the copy.
	Moved map[string]string
	// InTree says that some of the files lie in TreePath itself, where the copy will take their place.
	InTree bool
}

// Site reads the policy files that settings name, and those of installed
// plug-ins. It takes those in TreePath from tree, which is what Tree returned before
// any overrides were staged there. Nil means that TreePath is someone's copy of ConfDir.
func (i Installation) Site(settings Settings, tree map[string][]byte) (Site, error) {
	packages := i.reader.Packages()
	plugIns, err := plugInFiles(i.reader, packages)
	if err != nil {
		return Site{}, err
	}
	l := siteLoader{Installation: i, tree: tree}
	l.site = Site{Moved: map[string]string{}}
	l.site.Files, l.site.Inactive = map[string][]byte{}, plugIns
	l.site.Behavior = enforcer.HorizonBehavior(packages.Distribution("horizon").Version, packages.Distribution("oslo.policy").Version)
	l.site.Behavior.AdminRoles = settings.AdminRoles
	// A link at TreePath is not followed, since the copy will replace it.
	if l.base = settings.Path; !inTree(l.base) {
		if l.base, err = resolve(i.reader, l.base); err != nil {
			return Site{}, err
		}
	}
	l.site.Folder = l.base
	if l.base == TreePath && tree == nil {
		l.base = i.ConfDir
	}
	if l.base == i.ConfDir {
		l.site.Files = maps.Clone(i.packaged)
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Files)) {
		l.addService(name, settings)
	}
	l.addInactiveServices()
	l.site.Policies = l.site.With(nil, nil) // which sorts the services
	return l.site, l.err
}

// siteLoader holds one run of Site.
type siteLoader struct {
	Installation
	site Site
	base string // the policy folder, with links followed
	tree map[string][]byte
	err  error // the first one
}

func (l *siteLoader) addService(name string, settings Settings) {
	s := enforcer.NewService(name, l.projectOf(name, settings.Files[name]))
	s.File = l.addFile(settings.Files[name])
	if file := settings.Defaults[name]; file != "" {
		s.Defaults = l.addFile(file)
	}
	l.dropFolder(s.Dir) // It counts only if the settings name it.
	dirs := settings.Dirs[name]
	for n, dir := range dirs {
		s.Dirs = append(s.Dirs, l.addFolder(dir, s.Dir, n == len(dirs)-1))
	}
	l.site.Services = append(l.site.Services, s)
}

// projectOf picks a name for a service's project that no other service has, and that is safe in a path.
func (l *siteLoader) projectOf(service, file string) string {
	known, _ := enforcer.Find(enforcer.Known(), service)
	fromFile, _ := enforcer.ProjectOfFile(path.Base(file))
	for _, project := range []string{known.Project, fromFile, strings.ToLower(service)} {
		if _, taken := l.site.Service(project); !taken && enforcer.IsProjectName(project) {
			return project
		}
	}
	return "service" + strconv.Itoa(len(l.site.Services))
}

// addInactiveServices adds those that have files here or in a plug-in, but that
// the settings do not name. Horizon allows everything for them.
func (l *siteLoader) addInactiveServices() {
	installed := maps.Clone(l.site.Inactive)
	maps.Copy(installed, l.packaged)
	for _, s := range servicesIn(installed) {
		if slices.ContainsFunc(l.site.Services, func(other enforcer.Service) bool {
			return other.Is(s.Name) || other.Is(s.Project) || other.File == s.File
		}) {
			continue
		}
		for _, name := range []string{s.File, s.Defaults} {
			if delete(l.site.Files, name); installed[name] != nil {
				l.site.Inactive[name] = installed[name]
			}
		}
		l.dropFolder(s.Dir)
		l.site.Services = append(l.site.Services, s)
	}
}

func (l *siteLoader) dropFolder(dir string) {
	maps.DeleteFunc(l.site.Files, func(name string, _ []byte) bool { return path.Dir(name) == dir })
}

// addFile reads the file that an entry of the settings names, and returns its key in Files.
func (l *siteLoader) addFile(entry string) string {
	file := l.locate(entry)
	key := l.keyOf(entry, file, l.private(file))
	data := l.tree[key]
	if !inTree(file) {
		var err error
		data, err = l.reader.ReadFile(file)
		l.err = cmp.Or(l.err, err)
	}
	l.keep(key, file, data)
	return key
}

// addFolder is addFile for an entry of POLICY_DIRS. Overrides go in the folder
// own and load last, so the site's files there move if other folders follow them.
func (l *siteLoader) addFolder(entry, own string, last bool) string {
	dir, files := l.locate(entry), map[string][]byte{}
	if !inTree(dir) {
		var err error
		files, err = l.reader.ReadFolder(dir)
		l.err = cmp.Or(l.err, err)
	}
	for name, data := range l.tree {
		if path.Join(TreePath, path.Dir(name)) == dir {
			files[path.Base(name)] = data
		}
	}
	private := false
	for name := range files {
		private = private || l.private(path.Join(dir, name))
	}
	key := l.keyOf(entry, dir, private)
	switch {
	case key == own && !last:
		key = own + ".site"
		l.site.Moved[entry] = key
	case dir == TreePath && l.base != TreePath:
		// The top of the copy holds every service's main file, which must not load with these.
		key = path.Base(TreePath) + ".site"
		l.site.Moved[entry] = key
	}
	for name, data := range files {
		l.keep(path.Join(key, name), path.Join(dir, name), data)
	}
	return key
}

// locate returns the whole path of an entry, as Horizon joins it to POLICY_FILES_PATH.
func (l *siteLoader) locate(entry string) string {
	if path.IsAbs(entry) {
		return path.Clean(entry)
	}
	return path.Join(l.base, entry)
}

// keyOf returns the relative path at which an entry is copied, or its whole
// path if Horizon is to go on reading it where it is.
func (l *siteLoader) keyOf(entry, whole string, private bool) string {
	key := whole
	if inTree(whole) {
		key, _ = filepath.Rel(TreePath, whole) // Both are absolute.
	} else if filepath.IsLocal(entry) && !private {
		key = path.Clean(entry)
	}
	if key != entry {
		l.site.Moved[entry] = key
	}
	return key
}

// private reports whether a file of the site's own, or a folder above it, is
// closed to some users. The copy is open to all, so such a file stays out of it.
func (l *siteLoader) private(file string) bool {
	if strings.HasPrefix(file, l.ConfDir+"/") {
		return false
	}
	needed := fs.FileMode(0o004)
	// A link that cannot be followed leaves "/", and reading the file reports it.
	for p, _ := resolve(l.reader, file); p != "/"; p, needed = path.Dir(p), 0o001 {
		if info, err := l.reader.Root.Stat(p); err == nil && info.Mode()&needed == 0 {
			return true
		}
	}
	return false
}

// keep adds a file to the site. If it is missing, no packaged one of that name stands in for it.
func (l *siteLoader) keep(key, file string, data []byte) {
	if data == nil {
		delete(l.site.Files, key)
		return
	}
	l.site.Files[key], l.site.InTree = data, l.site.InTree || inTree(file)
}

func inTree(file string) bool { return strings.HasPrefix(file+"/", TreePath+"/") }

// Tree reads the files that are in TreePath now, by their paths in it. They are
// not watched, since staging changes them.
func (i Installation) Tree() (map[string][]byte, error) {
	return readTree(probe.NewReader(i.reader.Root), TreePath)
}
