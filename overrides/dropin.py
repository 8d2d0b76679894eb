import os
import threading

# This runs among Horizon's settings, on Python 2.7 too. Portcullis fills in these values.
_source = ""  # the policy folder that was copied; empty if none was
_moved = {}  # type: dict[str, str]
_files = {}  # type: dict[str, str]
_chosen_files = {}  # type: dict[str, str]
_defaults = {}  # type: dict[str, str]
_dirs = {}  # type: dict[str, str]

# Pointing Horizon at a folder that is not there would drop every rule, and so allow everything.
if os.path.isdir("/etc/openstack-dashboard/policy.d"):
    _tree = "/etc/openstack-dashboard/policy.d"
    _site = os.path.realpath(globals().get("POLICY_FILES_PATH", _tree))
    if _source and (_site in (os.path.realpath(_source), os.path.realpath(_tree)) or not os.path.isdir(_site)):
        POLICY_FILES_PATH = "/etc/openstack-dashboard/policy.d"
        _prefix = ""
    else:
        # The tree is no copy of the site's folder, so that stays, and the overrides load after it.
        _moved = {name: os.path.join(_tree, copy) for name, copy in _moved.items() if os.path.isabs(name)}
        _prefix = _tree

    def _entry(name):
        # type: (object) -> str
        entry = format(name)  # It may be a pathlib.Path.
        # What the settings have named only since the last sync is not in the tree yet.
        if entry not in _moved and not os.path.exists(os.path.join(_tree, entry)):
            whole = os.path.join(_site, entry)
            return whole if os.path.exists(whole) else entry
        return _moved.get(entry, entry)

    def _merged(setting, usual):
        # type: (str, dict[str, str]) -> dict[str, str]
        files = {service: os.path.join(_prefix, name) for service, name in usual.items()}
        files.update((service, _entry(name)) for service, name in globals().get(setting, {}).items())
        return files

    DEFAULT_POLICY_FILES = _merged("DEFAULT_POLICY_FILES", _defaults)
    POLICY_FILES = _merged("POLICY_FILES", _files)
    POLICY_FILES.update((service, os.path.join(_prefix, name)) for service, name in _chosen_files.items())
    POLICY_DIRS = {
        service: [_entry(name) for name in names]
        for service, names in globals().get("POLICY_DIRS", {}).items()
    }
    for _service in _dirs:
        _ours = os.path.join(_prefix, _dirs[_service])
        POLICY_DIRS[_service] = [name for name in POLICY_DIRS.get(_service, []) if name != _ours] + [_ours]

    # oslo.policy lists a folder and then reads its files, so it raises if the
    # tree is swapped in between. Reading everything again fixes that. It also
    # drops the old rules first, so other threads must wait for the new ones.
    def _retry_loading():
        # type: () -> None
        from oslo_policy.policy import Enforcer

        load, loading = Enforcer.load_rules, threading.RLock()

        def load_rules(self, force_reload=False):
            # type: (Enforcer, bool) -> None
            with loading:
                # With no main file it would keep an override of a deprecated name that has gone.
                if not self.policy_path:
                    self.file_rules = {}
                for _ in range(3):
                    try:
                        load(self, force_reload)
                        return
                    except (IOError, OSError, TypeError, KeyError):  # noqa: UP024 - they differ in Python 2
                        force_reload = True
                load(self, True)

        Enforcer.load_rules = load_rules

    try:
        _retry_loading()
    except ImportError:
        pass
