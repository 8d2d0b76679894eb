"""Answers for the real oslo.policy, PyYAML, Horizon, Nova and Keystone.

Usage: oslo_oracle.py rules|files|horizon|nova|keystone, with a question in JSON on standard
input. The answer, in JSON, goes to standard output.
"""
from __future__ import annotations

import json
import logging
import os
import re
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
        project = "p1" if who["Scope"] in ("", "project") else None
        user = types.SimpleNamespace(
            id="u1", username="u", project_id=project, project_name=project, user_domain_id=who["Domain"],
            is_superuser="admin" in who["Roles"], roles=[{"name": role} for role in who["Roles"]])
        target = {"project_id": "p2", "user_id": "u2"} if who["OtherProject"] else {}
        if who["Scope"] == "domain":
            keys = [f"{prefix}{kind}.domain_id" for prefix in ("", "target.") for kind in ("project", "user", "group")]
            target.update(dict.fromkeys(["domain_id", *keys], "d2" if who["OtherProject"] else who["Domain"]))
        return bool(engine.check([(service, rule)], types.SimpleNamespace(user=user, session={}), target))

    enforcers = engine._get_enforcer()
    for enforcer in enforcers.values():
        enforcer.load_rules = lambda: None  # nothing changes, so spare it the look at every file
    return {service: {rule: [ask(service, rule, who) for who in users] for rule in [*enforcer.rules, "no-such-rule"]}
            for service, enforcer in enforcers.items()}


def service_verdicts(enforcer: Any, users: list[Any], context: Any, ask: Any) -> dict[str, list[bool]]:
    """A service's verdict on every rule that it has, for each user."""
    enforcer.load_rules()
    enforcer.load_rules = lambda: None
    fields = set(re.findall(r"%\((.*?)\)s", str(enforcer.rules)))
    verdicts: dict[str, list[bool]] = {rule: [] for rule in enforcer.rules}
    for who in users:
        domain, other = who["Domain"], who["OtherProject"]
        owners = {
            "(project|tenant).id": "p2" if other else "p1",
            "user.id": "u2" if other else "u1",
            "domain.id": "d2" if other and who["Scope"] == "domain" else domain,
        }
        target = {field: value for field in fields for end, value in owners.items() if re.search(end + "$", field)}
        scope = {
            "project": {"project_id": "p1", "project_domain_id": domain},
            "domain": {"domain_id": domain},
            "system": {"system_scope": "all"},
        }[who["Scope"]]
        credentials = context(who, user_id="u1", user_domain_id=domain, roles=who["Roles"], **scope)
        for rule, answers in verdicts.items():
            answers.append(bool(ask(credentials, rule, target)))
    return verdicts


def nova(users: list[Any]) -> dict[str, dict[str, list[bool]]]:
    from nova import context
    from nova import policy as engine

    logging.disable()
    enforcer = engine.get_enforcer()

    def ask(credentials: Any, rule: str, target: Any) -> Any:
        if rule in enforcer.registered_rules:
            return engine.authorize(credentials, rule, target, do_raise=False)
        return enforcer.enforce(rule, target, credentials)

    return {"compute": service_verdicts(enforcer, users, lambda who, **values: context.RequestContext(**values), ask)}


def keystone(users: list[Any]) -> dict[str, dict[str, list[bool]]]:
    from keystone.common import context
    from keystone.common.rbac_enforcer import policy as engine

    logging.disable()

    def credentials(who: Any, **values: Any) -> Any:
        made, domain = context.RequestContext(**values), {"id": who["Domain"]}
        scope = {"project": {"id": "p1", "domain": domain}, "domain": domain, "system": {"all": True}}[who["Scope"]]
        made.token_reference = {"token": {"user": {"id": "u1", "domain": domain}, who["Scope"]: scope}}
        return made

    enforcer = engine.get_enforcer()
    ask = lambda who, rule, target: enforcer.enforce(rule, target, who)  # noqa: E731
    return {"identity": service_verdicts(enforcer, users, credentials, ask)}


if __name__ == "__main__":
    warnings.warn = lambda *args, **kwargs: None
    topics = {"rules": rules, "files": files, "horizon": horizon, "nova": nova, "keystone": keystone}
    json.dump(topics[sys.argv.pop()](json.load(sys.stdin)), sys.stdout)
