"""Renders a JSON list of cases from stdin with Jinja2's default environment."""
import json
import sys
import warnings

import jinja2

warnings.simplefilter("ignore")
request = json.load(sys.stdin)
results = []
for templates in request["cases"]:
    environment = jinja2.Environment(loader=jinja2.DictLoader(templates))
    try:
        output = environment.get_template("main").render(json.loads(request["vars"]))
        results.append({"output": output})
    except Exception as error:
        results.append({"error": f"{type(error).__name__}: {error}"})
json.dump(results, sys.stdout)
