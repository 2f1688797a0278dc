"""What an OpenAPI schema promises its clients, and what it demands of them, as sets of short statements."""

import re


def _statements_about(schema, node, place, within=()):
    """Yield (place, statement) for everything in a value of the schema."""
    if reference := node.get("$ref"):
        if reference not in within:
            component = schema["components"]["schemas"][reference.rpartition("/")[2]]
            yield from _statements_about(schema, component, place, (*within, reference))
        return
    for part in (*node.get("allOf", ()), *node.get("oneOf", ())):
        yield from _statements_about(schema, part, place, within)
    yield place, "exists"
    if "type" in node:
        yield place, f"is {node['type']}"
    yield from ((place, f"may be {value}") for value in node.get("enum", ()))
    yield from ((f"{place}.{name}", "is required") for name in node.get("required", ()))
    for name, part in node.get("properties", {}).items():
        yield from _statements_about(schema, part, f"{place}.{name}", within)
    if "items" in node:
        yield from _statements_about(schema, node["items"], f"{place}[]", within)


def promises_and_demands(schema):
    promises, demands = set(), set()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            taken = [(route, "exists")]
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    taken += _statements_about(schema, parameter["schema"], place := f"{route} ?{parameter['name']}")
                    if parameter.get("required"):
                        taken.append((place, "is required"))
            for kind, body in operation.get("requestBody", {}).get("content", {}).items():
                taken += _statements_about(schema, body["schema"], f"{route} {kind} body")
            demands |= {one for one in taken if one[1] == "is required"}
            promises |= {one for one in taken if one[1] != "is required"}
            for status, reply in operation["responses"].items():
                promises.add((f"{route} {status}", "exists"))
                for kind, body in reply.get("content", {}).items():
                    promises |= set(_statements_about(schema, body["schema"], f"{route} {status} {kind}"))
    return promises, demands


def breaking_changes(old, new):
    """Return what a client of the old schema cannot count on in the new one."""
    (promised, demanded), (promises, demands) = promises_and_demands(old), promises_and_demands(new)
    lost = [f"{place} no longer {statement}" for place, statement in promised - promises]
    for place, _ in demands - demanded:
        holder = place.partition(" ?")[0] if " ?" in place else place.rpartition(".")[0]
        route = " ".join(place.split()[:2])
        if (holder, "exists") in promised or (holder.endswith(" body") and (route, "exists") in promised):
            lost.append(f"{place} is now required")
    return sorted(lost)
