"""Answers for the real oslo.policy, PyYAML and Horizon.

Usage: oslo_oracle.py rules|files|horizon, with a question in JSON on standard
input. The answer, in JSON, goes to standard output.
"""
from __future__ import annotations

import json
import logging
import os
import sys
import types
import warnings
from typing import Any

from oslo_policy import _checks, _parser, policy


class Complaints(logging.Handler):
    """Counts what the parser logs, which is its only sign of failure."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += 1


def leaves(check: Any) -> list[Any]:
    if isinstance(check, _checks.NotCheck):
        return leaves(check.rule)
    if isinstance(check, (_checks.AndCheck, _checks.OrCheck)):
        return [leaf for part in check.rules for leaf in leaves(part)]
    return [check]


def rules(question: Any) -> list[list[bool] | None]:
    """Each rule's verdict for each set of roles, or None if any part of it is faulty."""
    complaints = Complaints()
    _parser.LOG.addHandler(complaints)
    _parser.LOG.propagate = False
    enforcer = types.SimpleNamespace(rules=policy.Rules.from_dict(question["named"]))
    users = [{**question["credentials"], "roles": roles} for roles in question["roles"]]

    def judge(text: str) -> list[bool] | None:
        complaints.count = 0
        check = _parser.parse_rule(text)
        if any(getattr(leaf, "kind", "") in ("http", "https") for leaf in leaves(check)):
            sys.exit(f"{text!r} would call a URL")
        try:
            for leaf in leaves(check):
                leaf(question["target"], users[-1], enforcer)
            verdicts = [bool(check(question["target"], user, enforcer)) for user in users]
        except Exception:  # whatever it is, Horizon answers 500
            return None
        return None if complaints.count else verdicts

    return [judge(text) for text in question["rules"]]


def files(texts: list[str]) -> list[dict[str, str] | None]:
    """Each file's rules, or None if it is anything but a mapping of text to text."""
    logging.disable()

    def load(text: str) -> dict[str, str] | None:
        try:
            loaded = policy.parse_file_contents(text)
            return loaded if all(isinstance(k, str) and isinstance(v, str) for k, v in loaded.items()) else None
        except (ValueError, AttributeError):
            return None

    return [load(text) for text in texts]


def horizon(users: list[Any]) -> dict[str, dict[str, list[bool]]]:
    """The installed Horizon's verdict on every rule that it has, for each user."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "openstack_dashboard.settings"
    import django

    django.setup()
    logging.disable()
    from openstack_auth import policy as engine
    from openstack_auth import utils

    utils.get_user = lambda request: request.user

    def ask(service: str, rule: str, who: Any) -> bool:
        user = types.SimpleNamespace(
            id="u1", username="u", project_id="p1", project_name="demo", user_domain_id=who["Domain"],
            is_superuser="admin" in who["Roles"], roles=[{"name": role} for role in who["Roles"]])
        target = {"project_id": "p2", "user_id": "u2"} if who["OtherProject"] else None
        return bool(engine.check([(service, rule)], types.SimpleNamespace(user=user, session={}), target))

    enforcers = engine._get_enforcer()
    for enforcer in enforcers.values():
        enforcer.load_rules = lambda: None  # nothing changes, so spare it the look at every file
    return {service: {rule: [ask(service, rule, who) for who in users] for rule in [*enforcer.rules, "no-such-rule"]}
            for service, enforcer in enforcers.items()}


if __name__ == "__main__":
    warnings.showwarning = lambda *args, **kwargs: None
    json.dump({"rules": rules, "files": files, "horizon": horizon}[sys.argv[1]](json.load(sys.stdin)), sys.stdout)
