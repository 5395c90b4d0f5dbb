"""The checker's view of the candidate. Nothing that it sends is trusted to be well formed."""

import builtins
import os

from rlvr_candidate import Server, enter, scratch_file
from rlvr_wire import Channel, decode, encode

# A returned object could answer `result.startswith(...)` or `result.issubset(...)` as it liked.
DATA_METHODS = {name for kind in (str, list, dict, set, float, int) for name in dir(kind)} | {"all", "any"}


class Broken(BaseException):
    """The candidate failed in a way that no test may catch and forgive."""


def fork(run, private):
    """Runs `run` in a child that holds none of the `private` descriptors."""
    pid = os.fork()
    if pid:
        return pid
    status = 1
    try:
        for fd in private:
            os.close(fd)
        status = run()
    finally:
        os._exit(status or 0)


class Handle:
    """An object that lives in the candidate. It equals only itself, and has no arithmetic or order."""

    def __init__(self, remote, number):
        self.__dict__.update(_remote=remote, _number=number, _is_class=False, _constructed=False)

    def __call__(self, *args, **keywords):
        result, changed = self._remote.ask("call", self, args, keywords)
        for mine, theirs in zip(args, changed if self._remote.in_place else ()):
            copy_into(mine, theirs)
        if self._is_class and isinstance(result, Handle):
            result.__dict__["_constructed"] = True
        return result

    def __getattr__(self, name):
        if name.startswith("__") or (name in DATA_METHODS and not (self._constructed or self._is_class)):
            raise AttributeError(f"the result is not plain data, so it has no {name}")
        return self._remote.ask("getattr", self, name)

    def __setattr__(self, name, value):
        self._remote.ask("setattr", self, name, value)

    def __contains__(self, item):
        if self._constructed:
            return self._remote.ask("contains", self, item) is True
        return any(item == own for own in self)

    def __instancecheck__(self, value):
        return isinstance(value, Handle) and self._remote.ask("isinstance", value, self) is True


def forward(operation):
    return lambda self, *args: self._remote.ask(operation, self, *args)


for operation in ("bool", "len", "iter", "next", "str", "repr", "getitem", "setitem"):
    setattr(Handle, f"__{operation}__", forward(operation))


def copy_into(mine, theirs):
    if type(mine) is not type(theirs):
        return
    if isinstance(mine, list):
        mine[:] = theirs
    elif isinstance(mine, (dict, set)):
        mine.clear()
        mine.update(theirs)


class Remote:
    """Forks the candidate at once, before the checker has read any test, and loads it on first use."""

    def __init__(self, job, private, on_start):
        down, up = os.pipe(), os.pipe()

        def serve():
            output = scratch_file()
            enter(job, scratch_file(), output, output)
            Server(Channel(down[0], up[1]), job).serve()

        fork(serve, [*private, down[1], up[0]])
        os.close(down[0])
        os.close(up[1])
        self.channel = Channel(up[0], down[1])
        self.in_place = job["inPlace"]
        self.on_start = on_start
        self.started = False
        self.broken = None
        self.handles = {}
        self.callbacks = []
        self.errors = {}

    def pack(self, value):
        """Objects go in a table beside the value, so that long lists, cycles and shared nodes survive."""
        objects, numbers = [], {}

        def export(item):
            if isinstance(item, Handle):
                return ["handle", item._number]
            if callable(item):
                self.callbacks.append(item)
                return ["callback", len(self.callbacks) - 1]
            if not hasattr(item, "__dict__"):
                return encode(list(item), export)
            if id(item) not in numbers:
                numbers[id(item)] = len(objects)
                objects.append(item)
            return ["object", numbers[id(item)]]

        data = encode(value, export)
        # Encoding one object's fields may add more objects to the end of the list.
        return data, [[type(item).__name__, encode(vars(item), export)] for item in objects]

    def resolve(self, _tag, number):
        return self.handles.setdefault(number, Handle(self, number))

    def fail(self, reason, hopeless=False):
        self.broken = self.broken or {"error": reason, "dead": True, "hopeless": hopeless}
        raise Broken

    def exception(self, names, message):
        """An ordinary exception named like the candidate's, so that `except ValueError` works."""
        for name in names:
            known = getattr(builtins, name, None)
            if isinstance(known, type) and issubclass(known, Exception) and "Unicode" not in name:
                return (known if name == names[0] else self.error_class(names[0], known))(message)
        return self.fail(f"the code exited early ({names[0]})")

    def error_class(self, name, base=Exception):
        return self.errors.setdefault(name, type(name, (base,), {}))

    def ask(self, operation, *args):
        if self.broken:
            raise Broken
        message = operation, self.pack(args)
        while True:
            try:
                self.channel.send(*message)
                kind, *body = self.channel.receive()
                if kind == "value":
                    return decode(body[0], self.resolve)
                error = self.exception(*body) if kind == "error" else None
                if error is None:
                    callback, given = self.callbacks[body[0]], decode(body[1], self.resolve)
                    message = "answer", self.pack(callback(*given))
            except Exception:  # noqa: BLE001
                self.fail("the code exited early, crashed or returned too much")
            if error is not None:
                raise error

    def lookup(self, name):
        try:
            if not self.started:
                self.started = True
                self.on_start()
                self.ask("load", None)
            value = self.ask("lookup", name)
        except Exception as error:  # noqa: BLE001
            self.fail(f"{type(error).__name__}: {error}", hopeless=True)
        if isinstance(value, Handle) and name[0].isupper():
            if name.endswith(("Error", "Exception")):
                return self.error_class(name)
            value.__dict__["_is_class"] = True
        return value
