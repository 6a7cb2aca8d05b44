"""The code that a new sandbox runs first. It has no rights that generated code lacks.

Monty's own conversion turns a function into its repr and a Counter into a dict, without a word. So values leave as a
graph (see `object_graphs.py`), in which the host can tell what each part really is. Stored sandboxes hold this code.
"""

PREFIX = "_fp_"

SOURCE = """
class _fp_Lost:
    def __init__(self, kind):
        self.kind = kind
    def __repr__(self):
        return "<lost " + self.kind + ">"

# The builtins are bound here, since generated code may give their names to variables.
def _fp_setup(type=type, id=id, len=len, repr=repr, isinstance=isinstance, getattr=getattr, setattr=setattr,
              dict=dict, list=list, tuple=tuple, set=set, frozenset=frozenset, hasattr=hasattr, range=range):
    import collections, datetime, decimal, random
    random.seed(_fp_seed)
    leaves = (str, int, float, bool, type(None), bytes, type(1j), datetime.datetime, datetime.date, datetime.time,
              datetime.timedelta, datetime.timezone, decimal.Decimal)
    deque = type(collections.deque())

    def pack(root, depth=2):
        objects, places, nodes = [root], {id(root): 0}, []

        def part(value):
            if type(value) in leaves:
                return value
            if id(value) not in places:
                places[id(value)] = len(objects)
                objects.append(value)
            return [places[id(value)]]

        while len(nodes) < len(objects):
            value = objects[len(nodes)]
            name, labels, parts = type(value).__name__, None, []
            tools = [key for key, tool in _fp_tools.items() if tool is value] if name == "function" else []
            if tools:
                kind, labels = "tool", tools[0]
            elif isinstance(value, _fp_Lost):
                kind, name = "lost", value.kind
            elif nodes and depth == 0:
                kind, labels = "opaque", "too large to show"
            elif isinstance(value, dict):
                kind, parts = "dict", [it for pair in value.items() for it in pair]
            elif isinstance(value, tuple):
                kind, parts, labels = "tuple", value, list(value._fields) if hasattr(value, "_fields") else None
            elif isinstance(value, (list, deque)):
                kind, parts = "list", value
            elif isinstance(value, (set, frozenset)):
                kind, parts = "set" if isinstance(value, set) else "frozenset", value
            else:
                labels = _fp_fields(value) if depth == 2 and name not in ("function", "type", "module") else None
                if labels is None:
                    kind = "opaque"
                    try:
                        labels = repr(value)[:2000]
                    except Exception:
                        labels = name
                else:
                    kind, parts = "instance", [getattr(value, label) for label in labels]
            nodes.append([kind, name, labels, [part(it) for it in parts]])
        return nodes, objects

    def change(objects, changes):
        def whole(part):
            return objects[part[0]] if type(part) is list else part

        for place, kind, labels, parts in changes:
            if place == len(objects):
                make = {"dict": dict, "list": list, "set": set, "tuple": tuple, "frozenset": frozenset}[kind]
                objects.append(make([whole(it) for it in parts]) if make in (tuple, frozenset) else make())
        for place, kind, labels, parts in changes:
            if kind in ("tuple", "frozenset"):
                continue
            target, parts = objects[place], [whole(it) for it in parts]
            if kind == "instance":
                for label in labels:
                    setattr(target, label, parts.pop(0))
                continue
            target.clear()
            if kind == "list":
                target.extend(parts)
            elif kind == "set":
                target.update(parts)
            else:
                for at in range(0, len(parts), 2):
                    target[parts[at]] = parts[at + 1]

    def tool(name):
        def call(*args, **kwargs):
            return _fp_call(name, pack([args, kwargs], 1)[0])
        _fp_tools[name] = call
        return call

    def variables(names, depth):
        own = {key: it for key, it in names.items() if key[:4] != "_fp_"}
        own = {key: it for key, it in own.items() if key not in _fp_tools or _fp_tools[key] is not it}
        return pack(own, depth)

    return pack, change, tool, variables

_fp_tools, _fp_given, _fp_locals, _fp_str = {}, {}, locals, str
_fp_pack, _fp_change, _fp_tool, _fp_variables = _fp_setup()
"""
