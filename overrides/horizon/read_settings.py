"""Prints what Horizon's settings say about policy, leaving out the files that Portcullis wrote.

The question is the first argument, in JSON, and the reply goes to file descriptor 3. Where Horizon can be
imported, its own settings module gives the answer. Under another root, or for a Horizon on Python 2, the
settings files are run in Horizon's order with stand-ins for all that they import from outside the standard
library. This file runs on Python 3.6 and later, so its annotations are quoted.
"""

import builtins
import functools
import importlib
import importlib.util
import io
import json
import logging
import os
import sys
import traceback
import types
from collections.abc import Iterable
from typing import Any, NoReturn

QUESTION = json.loads(sys.argv[1])
ROOT = QUESTION["root"]
STANDARD_LIBRARY = os.path.dirname(os.__file__)
real_open, real_readlink = open, os.readlink
read: "set[str]" = set()  # the paths that the settings looked at
skipped: "list[str]" = []  # why Horizon passes over a file


def resolve(path: str) -> str:
    """Follows the links in a path without leaving the root."""
    done, todo = "/", path.split("/")
    for _ in range(4096):
        if not todo:
            return done
        step = os.path.normpath(os.path.join(done, todo.pop(0)))
        try:
            target = real_readlink(ROOT + step)
        except OSError:
            done = step
        else:
            done, todo = "/" if target.startswith("/") else done, target.split("/") + todo
    raise OSError("too many links in " + path)


def called_by_settings() -> bool:
    """Reports whether the nearest caller outside the standard library is the site's code, and no package's."""
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        name = frame.f_code.co_filename
        if "-packages/" in name or name.startswith(QUESTION["package"]):
            return "/openstack_dashboard/local/" in name
        if frame.f_globals is not globals() and not name.startswith((STANDARD_LIBRARY, "<frozen")):
            return True
    return False


def intercept(module: types.ModuleType, name: str, suffix: str = "") -> None:
    """Makes a function that takes a path note it, keep it inside the root, and find our own files empty."""
    original = getattr(module, name)

    def wrapper(path: object = ".", *args: object, **kwargs: object) -> object:
        if isinstance(path, str) or hasattr(path, "__fspath__"):
            if original is real_open and resolve(str(path)) in QUESTION["ignore"]:
                return io.StringIO()
            if called_by_settings():
                read.add(os.path.abspath(str(path)) + suffix)
                # A call that asks about a link must not have it followed.
                folder, last = os.path.split(str(path)) if name in ("lstat", "readlink") else (str(path), "")
                path = os.path.join(ROOT + resolve(folder), last).rstrip("/") if ROOT else path
        return original(path, *args, **kwargs)

    # Before Python 3.11, pathlib keeps these in a class, where a plain function would become a method.
    setattr(module, name, functools.partial(wrapper))


class SnippetFailures(logging.Handler):
    """Collects what Horizon logs when a file of local_settings.d raises."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, PermissionError):
            sys.exit(str(error))  # The web server may well be allowed.
        if error and isinstance(record.args, tuple) and record.args:
            skipped.append(describe(str(record.args[0]), error))


def describe(file: str, error: BaseException) -> str:
    """Words a failure, and notes the modules on the way to it, since one that raised is not kept."""
    frames = traceback.extract_tb(error.__traceback__)
    if not ROOT:
        note_modules([getattr(error, "filename", None), *(frame.filename for frame in frames)])
    return f"{file}: {type(error).__name__}: {error}"


def import_settings() -> "dict[str, Any]":
    sys.path.append(os.path.dirname(QUESTION["package"]))
    # The stock settings would create the secret key, as a user whose file the web server cannot read.
    secret_key = importlib.import_module("horizon.utils.secret_key")
    vars(secret_key)["generate_or_read_from_file"] = lambda *args, **kwargs: "unused"
    if resolve(QUESTION["file"]) in QUESTION["ignore"]:
        sys.modules["local.local_settings"] = types.ModuleType("local_settings")
    logging.getLogger("openstack_dashboard.settings").addHandler(SnippetFailures())
    os.environ["DJANGO_SETTINGS_MODULE"] = "openstack_dashboard.settings"
    settings = importlib.import_module("django.conf").settings
    try:
        return {name: getattr(settings, name, stock) for name, stock in QUESTION["stock"].items()}
    finally:
        note_modules(getattr(module, "__file__", None) for module in list(sys.modules.values()))


def note_modules(files: "Iterable[object]") -> None:
    read.update(file for file in files if isinstance(file, str) and is_site_module(file))


def is_site_module(file: str) -> bool:
    if file.startswith((QUESTION["package"] + "/local/", "/usr/local/")):
        return "/enabled/" not in file
    return file.startswith("/") and not file.startswith(("/usr/", STANDARD_LIBRARY))


class Unknown:
    """Stands in for a value from outside the settings. It can be passed around, but nothing may depend on it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> "Unknown":
        return self._refuse() if name == "__all__" else self

    def _itself(self, *args: object, **kwargs: object) -> "Unknown":
        return self

    def _refuse(self, *args: object) -> NoReturn:
        raise RuntimeError("it depends on " + self._name + ", which is not at hand")

    __call__ = __getitem__ = __setitem__ = __delitem__ = __add__ = __radd__ = __or__ = __mod__ = _itself
    __bool__ = __iter__ = __contains__ = __str__ = _refuse


class Namespace(dict):  # type: ignore[type-arg]
    """The settings, in which a name in capitals that is not set is taken for one of Horizon's defaults."""

    def __missing__(self, name: str) -> Unknown:
        if not name.isupper():
            raise KeyError(name)
        return Unknown(name)


class SettingsModule:
    """Stands in for the modules through which a settings file can reach the others' values."""

    def __init__(self, values: Namespace) -> None:
        self.__all__ = [name for name in values if name.isupper()]
        self.conf = self.settings = self.defaults = self
        self._values = values

    def __getattr__(self, name: str) -> object:
        return self._values[name] if name.isupper() else Unknown(name)


def run_settings_files() -> "dict[str, Any]":
    package = QUESTION["package"]
    values = Namespace(QUESTION["stock"], DEBUG=False, WEBROOT="/", ROOT_PATH=package, LOCAL_PATH=package + "/local")

    def load(name: str, *args: Any) -> object:
        top, _, module = name.partition(".")
        if top in ("django", "openstack_dashboard") and module in ("", "conf", "settings", "defaults"):
            return SettingsModule(values)
        spec = importlib.util.find_spec(top) if name and not args[-1] else None
        return __import__(name, *args) if spec else Unknown(name or "a relative import")

    sys.path[:] = [folder for folder in sys.path if "-packages" not in folder]
    values.update(__builtins__=dict(vars(builtins), __import__=load), __name__="settings")
    values.update(os=os, sys=sys, logging=logging, _=str)  # Horizon's settings module has imported these.
    for file in [QUESTION["file"], *QUESTION["snippets"]]:
        main = file == QUESTION["file"]
        values["__file__"] = package + ("/local/local_settings.py" if main else "/settings.py")
        try:
            if resolve(file) not in QUESTION["ignore"]:
                with real_open(ROOT + resolve(file), "rb") as source:
                    exec(compile(source.read(), os.path.basename(file), "exec"), values)
        except Exception as error:
            # Any other failure may be the stand-ins' doing, so it does not show what Horizon would do.
            if isinstance(error, SyntaxError) and not main:
                skipped.append(describe(os.path.basename(file), error))
            elif not main or os.path.exists(ROOT + resolve(file)):
                sys.exit(describe(file, error))
    return values


def text(value: object) -> str:
    if not isinstance(value, (str, Unknown)) and not hasattr(value, "__fspath__"):
        sys.exit("a policy setting holds " + repr(value) + " where a path belongs")
    return str(value)


def answer() -> "dict[str, object]":
    package = QUESTION["package"]
    importable = not ROOT and os.path.exists(package + "/settings.py") and importlib.util.find_spec("django")
    for module, name in (builtins, "open"), (io, "open"), (os, "open"), (os, "stat"), (os, "lstat"):
        intercept(module, name)
    for name in "listdir", "scandir":
        intercept(os, name, "/")
    intercept(os, "readlink")  # for os.path.realpath
    values = import_settings() if importable else run_settings_files()
    return {
        "path": os.path.abspath(text(values["POLICY_FILES_PATH"])),
        "files": {service: text(file) for service, file in values["POLICY_FILES"].items()},
        "defaults": {service: text(file) for service, file in values["DEFAULT_POLICY_FILES"].items()},
        "dirs": {service: [text(folder) for folder in dirs] for service, dirs in values["POLICY_DIRS"].items()},
        "admin-roles": [str(role) for role in values["OPENSTACK_KEYSTONE_ADMIN_ROLES"]],
        "unchecked": values["POLICY_CHECK_FUNCTION"] in (None, "", False),
        "skipped": skipped,
    }


def main() -> None:
    reply: dict[str, object] = {}
    try:
        reply["answer"] = answer()
    except SystemExit as refusal:
        reply["error"] = refusal.code if isinstance(refusal.code, str) else "they call sys.exit"
    except Exception as error:
        reply["error"] = describe(QUESTION["file"], error)
    with real_open(3, "w") as output:
        json.dump(dict(reply, read=sorted(read)), output)


main()
