"""What an OpenAPI schema promises its clients, and what it demands of them, as sets of short statements."""

import re


def _shape(schema, node, place, within=()):
    """(place, statement) for everything in a value."""
    if reference := node.get("$ref"):
        if reference not in within:
            component = schema["components"]["schemas"][reference.rpartition("/")[2]]
            yield from _shape(schema, component, place, (*within, reference))
        return
    for part in (*node.get("allOf", ()), *node.get("oneOf", ())):
        yield from _shape(schema, part, place, within)
    yield place, "exists"
    yield from [(place, f"is {node['type']}")] if "type" in node else ()
    yield from ((place, f"may be {value}") for value in node.get("enum", ()))
    yield from ((f"{place}.{name}", "is required") for name in node.get("required", ()))
    for name, part in node.get("properties", {}).items():
        yield from _shape(schema, part, f"{place}.{name}", within)
    if "items" in node:
        yield from _shape(schema, node["items"], f"{place}[]", within)


def terms_of(schema):
    promises, demands = set(), set()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            taken = [(route, "exists")]
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    taken += _shape(schema, parameter["schema"], place := f"{route} ?{parameter['name']}")
                    taken += [(place, "is required")] * parameter.get("required", False)
            for kind, body in operation.get("requestBody", {}).get("content", {}).items():
                taken += _shape(schema, body["schema"], f"{route} {kind} body")
            demands |= {one for one in taken if one[1] == "is required"}
            promises |= {one for one in taken if one[1] != "is required"}
            for status, reply in operation["responses"].items():
                promises.add((f"{route} {status}", "exists"))
                for kind, body in reply.get("content", {}).items():
                    promises |= set(_shape(schema, body["schema"], f"{route} {status} {kind}"))
    return promises, demands


def losses(old, new):
    """What a client of the old schema could no longer count on."""
    (promised, demanded), (promises, demands) = terms_of(old), terms_of(new)
    lost = [f"{place} no longer {statement}" for place, statement in promised - promises]
    for place, _ in demands - demanded:
        holder = place.partition(" ?")[0] if " ?" in place else place.rpartition(".")[0]
        route = " ".join(place.split()[:2])
        if (holder, "exists") in promised or (holder.endswith(" body") and (route, "exists") in promised):
            lost.append(f"{place} is now required")
    return sorted(lost)
