"""Prints an installed service's default rules, and the defaults that it gives oslo.policy's options.

The question is the first argument, in JSON, and the reply goes to file descriptor 3. This file runs on
Python 3.6 and later, so its annotations are quoted.
"""

import functools
import importlib
import json
import sys
from typing import Any

QUESTION = json.loads(sys.argv[1])
OPTIONS = ("enforce_new_defaults", "enforce_scope", "policy_file")


def load(entry_point: str) -> Any:
    module, _, attribute = entry_point.partition(":")
    return functools.reduce(getattr, attribute.split("."), importlib.import_module(module))


def record(rule: Any) -> str:
    """Writes a rule as Horizon's default_policies do."""
    old = getattr(rule, "deprecated_rule", None)
    return json.dumps({
        "name": rule.name,
        "check_str": rule.check_str,
        "deprecated_rule": {"name": old.name, "check_str": old.check_str} if old else None,
        "deprecated_for_removal": bool(getattr(rule, "deprecated_for_removal", False)),
        "scope_types": getattr(rule, "scope_types", None),
        "operations": [{} for _ in getattr(rule, "operations", [])],
    }, ensure_ascii=False)


def option_defaults() -> "dict[str, object]":
    """A service changes the library's defaults when the module of its enforcer is imported."""
    try:
        config, options = load("oslo_config.cfg:CONF"), load("oslo_policy.opts:set_defaults")
    except ImportError:
        return {}
    if QUESTION["enforcer"]:
        load(QUESTION["enforcer"])
    options(config)
    return {name: config.oslo_policy[name] for name in OPTIONS if name in config.oslo_policy}


def main() -> None:
    root = QUESTION["root"]
    if root:
        sys.path.insert(0, root + QUESTION["packages"])
    del sys.argv[1:]  # Some services parse their arguments as they are imported.
    rules = [record(rule) for rule in load(QUESTION["policies"])()]
    answer = dict(option_defaults(), rules=rules)
    project = QUESTION["policies"].partition(":")[0].partition(".")[0]
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == project]
    files = [getattr(module, "__file__", None) or "" for module in modules]
    read = [file[len(root):] for file in files if file.startswith(root + "/")]
    with open(3, "w") as reply:
        json.dump({"answer": answer, "read": read}, reply)


main()
